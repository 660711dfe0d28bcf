"""Every size of a tree ensemble from one fit: its first n members are the ensemble of size n."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier

from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, SweepOutputs
from hpopt.sweeps.declarative import (
    DeclarativeSweep,
    EstimatorSpec,
    Rule,
    accept_any,
    is_positive_integer,
    is_seed,
    make_choice_rule,
)
from hpopt.trials import Params
from hpopt.utils.validation import is_integer

_BYTES_PER_LEAF = 160
"""For each output: two nodes and their values."""
_MAX_CACHE_FRACTION = 1 / 16
"""Larger models are not cached, because they would evict the preprocessed folds."""


@dataclass
class _FittedEnsemble:
    model: Any
    params: Params
    """Keeps alive the objects that the cache key identifies by address."""


class EnsembleSweep(DeclarativeSweep):
    """Fits the largest ensemble of a group. Its one varying parameter is the ensemble size."""

    accepts_raw_input = True
    calls_estimator = True
    varying_parameters = free_parameters = frozenset({"n_estimators"})

    @abstractmethod
    def predict_prefixes(
        self, model: Any, X: Any, sizes: list[int], method: str
    ) -> Iterator[np.ndarray]:
        """Yield the response of `model` truncated to each of the increasing `sizes`."""

    def fit_model(self, model: Any, X: Any, y: np.ndarray, fit_params: Params) -> None:
        model.fit(X, y, **fit_params)

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        (size_parameter,) = self.varying_parameters
        candidate_sizes = [int(params[size_parameter]) for params in group]
        sizes = sorted(set(candidate_sizes))
        largest = group[candidate_sizes.index(sizes[-1])]
        model = self._get_model(estimator_class, largest, sizes[-1], fold)
        responses: dict[int, dict[str, np.ndarray]] = {size: {} for size in sizes}
        X_test = copy.deepcopy(fold.X_test)
        for method in methods:
            try:
                prefixes = list(self.predict_prefixes(model, X_test, sizes, method))
            except ValueError as error:  # the estimator rejects the test samples
                raise FastPathUnsupportedError(str(error)) from error
            if method == "predict" and is_classifier(model):
                prefixes = list(np.searchsorted(fold.classes, prefixes))
            for size, response in zip(sizes, prefixes, strict=True):
                responses[size][method] = response
        return [CandidateOutput(responses[size]) for size in candidate_sizes]

    def _get_model(self, estimator_class: type, params: Params, size: int, fold: Fold) -> Any:
        """Return a cached model with at least `size` members, or fit one."""
        key = self.make_group_key(params)
        # A model stays in this index for as long as the cache keeps it.
        index: WeakValueDictionary[int, _FittedEnsemble]
        index = fold.get_or_compute(key, 1024, WeakValueDictionary)
        for cached_size, cached in list(index.items()):
            if cached_size >= size:
                return cached.model
        # Estimators may modify their inputs, for example by sorting sparse indices.
        inputs = copy.deepcopy((fold.X_train, fold.y_train, fold.fit_params))
        try:
            model = estimator_class(**clone(params, safe=False))
            self.fit_model(model, *inputs)
        except Exception as error:  # the estimator's own fit reports the invalid input
            raise FastPathUnsupportedError(str(error)) from error
        n_outputs = len(fold.classes) if issubclass(estimator_class, ClassifierMixin) else 1
        size_bytes = (
            size * n_outputs * _BYTES_PER_LEAF * _compute_max_leaves(params, len(fold.y_train))
        )
        if size_bytes <= fold.cache.capacity * _MAX_CACHE_FRACTION:
            fitted = _FittedEnsemble(model, params)
            index[size] = fold.get_or_compute((key, size), size_bytes, lambda: fitted)
        return model

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        return 16 * n_samples * len(group)  # the responses; the fit is limited as any other is


def _compute_max_leaves(params: Params, n_samples: int) -> int:
    """Return an upper bound on the number of leaves of one tree."""
    bounds = [params.get(name) for name in ("max_leaf_nodes", "max_leaves", "num_leaves")]
    if is_integer(params.get("max_depth"), 1, 62):
        bounds.append(2 ** int(params["max_depth"]))
    return min([n_samples, *(int(bound or 0) for bound in bounds if is_integer(bound, 1))])


# These parameters affect each member alike at every ensemble size. The estimator validates them.
TREE_RULES: dict[str, Rule] = dict.fromkeys(
    """
    categorical_features ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes
    min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    verbose warm_start
    """.split(),  # noqa: SIM905
    accept_any,
) | {"random_state": is_seed}
# Early stopping ends at the same iteration whatever the limit, and keeps all earlier members.
_BOOSTING_RULES = TREE_RULES | dict.fromkeys(
    ("learning_rate", "loss", "n_iter_no_change", "tol", "validation_fraction"), accept_any
)
REGRESSOR = EstimatorSpec("sklearn.ensemble")
_BOOSTING_CLASSIFIER = EstimatorSpec(
    "sklearn.ensemble", ("predict", "decision_function", "predict_proba")
)


class GradientBoostingSweep(EnsembleSweep):
    estimators: ClassVar = {
        "GradientBoostingClassifier": _BOOSTING_CLASSIFIER,
        "GradientBoostingRegressor": REGRESSOR,
    }
    rules: ClassVar = (
        _BOOSTING_RULES
        | dict.fromkeys(("alpha", "subsample"), accept_any)
        | {"init": make_choice_rule(None, "zero"), "n_estimators": is_positive_integer}
    )

    def predict_prefixes(
        self, model: Any, X: Any, sizes: list[int], method: str
    ) -> Iterator[np.ndarray]:
        stages = getattr(model, f"staged_{method}")(X)
        response: Any = None
        for start, size in zip([0, *sizes], sizes, strict=False):
            for _ in range(start, size):
                response = next(stages, response)  # the last stage, after an early stop
            yield response.ravel() if response.shape[1:] in ((), (1,)) else response


class HistGradientBoostingSweep(GradientBoostingSweep):
    estimators: ClassVar = {
        "HistGradientBoostingClassifier": _BOOSTING_CLASSIFIER,
        "HistGradientBoostingRegressor": REGRESSOR,
    }
    rules: ClassVar = (
        _BOOSTING_RULES
        | dict.fromkeys(("early_stopping", "interaction_cst", "l2_regularization"), accept_any)
        | dict.fromkeys(("max_bins", "quantile"), accept_any)
        | {"max_iter": is_positive_integer, "scoring": lambda value: not callable(value)}
    )
    varying_parameters = free_parameters = frozenset({"max_iter"})
