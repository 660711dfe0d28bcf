"""Random forests and extra trees, built without the validation that each tree repeats.

On a few thousand samples or fewer, that validation takes about as long as building the tree.
"""

import logging
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
lazy from sklearn.ensemble import _forest
lazy from sklearn.tree import _classes as tree_internals

from hpopt.sweeps.declarative import (
    EstimatorSpec,
    accept_any,
    is_positive_integer,
    make_choice_rule,
)
from hpopt.sweeps.ensemble import REGRESSOR, TREE_RULES, EnsembleSweep
from hpopt.trials import Params
from hpopt.utils.validation import is_integer

logger = logging.getLogger(__name__)

_CLASSIFIER = EstimatorSpec("sklearn.ensemble", ("predict", "predict_proba"))
_MAX_INT32 = 2**31 - 1
_MIN_DIRECT_SIZE = 5  # the first tree is built twice
_MAX_DIRECT_VALUES = 1_000_000  # in X; above this, validation is negligible


class ForestSweep(EnsembleSweep):
    estimators: ClassVar = {
        "ExtraTreesClassifier": _CLASSIFIER,
        "ExtraTreesRegressor": REGRESSOR,
        "RandomForestClassifier": _CLASSIFIER,
        "RandomForestRegressor": REGRESSOR,
    }
    rules: ClassVar = (
        TREE_RULES
        | dict.fromkeys(("bootstrap", "max_samples", "n_jobs"), accept_any)
        | {"n_estimators": is_positive_integer, "oob_score": make_choice_rule(False)}
    )

    def fit_model(self, model: Any, X: Any, y: np.ndarray, fit_params: Params) -> None:
        """Fit `model`, and set its `trees_` to the low-level trees."""
        size = model.n_estimators
        if _can_build_directly(model, X):
            # One tree validates the input, and is the reference for scikit-learn's private API.
            model.set_params(n_estimators=1).fit(X, y, **fit_params)
            try:
                model.trees_ = _build_trees(model, np.asarray(X, np.float32), y, size)
            except Exception:
                logger.debug("Cannot build trees directly with this scikit-learn.", exc_info=True)
            else:
                return
        model.set_params(n_estimators=size).fit(X, y, **fit_params)
        model.trees_ = [estimator.tree_ for estimator in model.estimators_]

    def predict_prefixes(
        self, model: Any, X: Any, sizes: list[int], method: str
    ) -> Iterator[np.ndarray]:
        X = model._validate_X_predict(X)  # no public method encodes categories for the trees
        total: Any = 0.0
        for start, size in zip([0, *sizes], sizes, strict=False):
            for tree in model.trees_[start:size]:
                total += tree.predict(X)
            mean = total / size
            if not is_classifier(model):
                yield mean[:, 0]
            else:
                yield model.classes_[mean.argmax(axis=1)] if method == "predict" else mean


def _can_build_directly(model: Any, X: Any) -> bool:
    """Return whether `model` and `X` need only what `_build_trees` implements."""
    unset_options = model.max_leaf_nodes, model.monotonic_cst, model.categorical_features
    shape = getattr(X, "shape", ())
    return (
        model.n_estimators >= _MIN_DIRECT_SIZE
        and all(option is None for option in unset_options)
        and model.n_jobs in (None, 1)
        and model.class_weight != "balanced_subsample"
        and not (model.ccp_alpha or model.min_weight_fraction_leaf or model.warm_start)
        and is_integer(model.min_samples_leaf)
        and is_integer(model.min_samples_split)
        and len(shape) == 2
        and math.prod(shape) <= _MAX_DIRECT_VALUES
        and not hasattr(X, "nnz")
    )


def _build_trees(model: Any, X: np.ndarray, y: np.ndarray, size: int) -> list[Any]:
    """Return the first `size` trees of `model`, which is fitted with one tree."""
    first = model.estimators_[0]
    n_samples, n_features = X.shape
    if is_classifier(model):
        y = np.searchsorted(model.classes_, y)
        n_classes = np.array([len(model.classes_)], np.intp)
        criterion = tree_internals.CRITERIA_CLF[first.criterion](1, n_classes)
    else:
        n_classes = np.ones(1, np.intp)
        criterion = tree_internals.CRITERIA_REG[first.criterion](1, n_samples)
    targets = np.ascontiguousarray(y, np.float64)[:, None]
    missing_mask = first._compute_missing_values_in_feature_mask(X)
    category_counts = np.full(n_features, -1, np.intp)
    leaf_size = model.min_samples_leaf
    split_size = max(model.min_samples_split, 2 * leaf_size)
    max_depth = model.max_depth or _MAX_INT32
    make_splitter = tree_internals.DENSE_SPLITTERS[first.splitter]
    rng = np.random.RandomState(model.random_state)
    trees = []
    for seed in [rng.randint(_MAX_INT32) for _ in range(size)]:
        weights = model._sample_weight
        if model.bootstrap:
            rng.seed(seed)  # far cheaper than a new generator
            draw_count = model._n_samples_bootstrap
            indices = _forest._generate_sample_indices(rng, n_samples, draw_count, weights)
            weights = np.bincount(indices, minlength=n_samples).astype(np.float64)
        rng.seed(seed)
        splitter = make_splitter(criterion, first.max_features_, leaf_size, 0.0, rng, None)
        tree = tree_internals.Tree(n_features, n_classes, 1, category_counts)
        tree_internals.DepthFirstTreeBuilder(
            splitter, split_size, leaf_size, 0.0, max_depth, model.min_impurity_decrease
        ).build(tree, X, targets, weights, missing_mask)
        trees.append(tree)
    for name in ("feature", "threshold", "value"):
        if not np.array_equal(getattr(trees[0], name), getattr(first.tree_, name)):
            raise RuntimeError(f"The first tree's {name} differs from the estimator's.")
    return trees
