"""Checks on loaded scikit-learn objects whose native code reads arrays without bounds checks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse


def check_consistency(value: Any) -> None:
    """Raise ValueError if the fitted arrays of `value` disagree in shape or in their indices."""
    for cls in type(value).__mro__:
        fitted_attribute, is_consistent = _CHECKS.get(cls.__name__, ("", None))
        if is_consistent and hasattr(value, fitted_attribute) and not is_consistent(value):
            raise ValueError(f"the arrays of {type(value).__name__} disagree in shape")


def check_tree_links(
    is_split: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, n_features: int
) -> None:
    """Raise ValueError unless every split node has a valid feature and children that follow it."""
    splits = np.flatnonzero(is_split)
    children = np.stack([left[splits], right[splits]])
    has_valid_children = ((children > splits) & (children < len(is_split))).all()
    if not (len(is_split) and has_valid_children and _are_indices(feature[splits], n_features)):
        raise ValueError("a decision tree has a node or feature index out of range")


def _are_indices(values: np.ndarray, count: int) -> bool:
    return bool(((values >= 0) & (values < count)).all())


def _is_svm_consistent(svm: Any) -> bool:
    is_classifier = svm._impl in ("c_svc", "nu_svc")
    n_classes = len(svm.classes_) if is_classifier else 2
    n_pairs = n_classes * (n_classes - 1) // 2
    n_support = svm._dual_coef_.shape[1]
    if svm.kernel == "precomputed" or callable(svm.kernel):
        has_valid_vectors = _are_indices(svm.support_, svm.shape_fit_[0])
    else:
        has_valid_vectors = svm.support_vectors_.shape == (n_support, svm.n_features_in_)
    # The sparse code reads the coefficients' data as a dense matrix.
    is_sparse = sparse.issparse(svm._dual_coef_)
    coefficient_count = svm._dual_coef_.nnz if is_sparse else svm._dual_coef_.size
    return bool(
        has_valid_vectors
        and (is_sparse or svm.support_.shape == (n_support,))
        and svm._dual_coef_.shape == (n_classes - 1, n_support)
        and coefficient_count == (n_classes - 1) * n_support
        and svm._intercept_.shape == (n_pairs,)
        and svm._n_support.shape == (n_classes,)
        and (not is_classifier or (svm._n_support.min() >= 0 and svm._n_support.sum() == n_support))
        and np.shape(getattr(svm, "_probA", ())) == np.shape(getattr(svm, "_probB", ()))
        and np.size(getattr(svm, "_probA", ())) in (0, n_pairs)
    )


def _is_tree_consistent(estimator: Any) -> bool:
    tree = estimator.tree_
    if (tree.n_features, tree.n_outputs) != (estimator.n_features_in_, estimator.n_outputs_):
        return False
    is_single_classifier = hasattr(estimator, "classes_") and tree.n_outputs == 1
    return not is_single_classifier or tree.max_n_classes == len(estimator.classes_)


def _is_forest_consistent(forest: Any) -> bool:
    return all(tree.n_features_in_ == forest.n_features_in_ for tree in forest.estimators_)


def _is_gradient_boosting_consistent(boosting: Any) -> bool:
    # The initial prediction determines the shape of the array that every stage adds to.
    initial = boosting._raw_predict_init(np.zeros((1, boosting.n_features_in_), np.float32))
    return boosting.estimators_.shape[1] == initial.shape[1] and all(
        tree.n_features_in_ == boosting.n_features_in_ for tree in boosting.estimators_.flat
    )


def _is_histogram_boosting_consistent(boosting: Any) -> bool:
    n_features = boosting.n_features_in_
    is_categorical = boosting._bin_mapper.is_categorical_
    for predictor in (predictor for stage in boosting._predictors for predictor in stage):
        nodes = predictor.nodes
        is_split = nodes["is_leaf"] == 0
        check_tree_links(is_split, nodes["left"], nodes["right"], nodes["feature_idx"], n_features)
        categorical = nodes[is_split & (nodes["is_categorical"] != 0)]
        if not (
            predictor.raw_left_cat_bitsets.shape[1:] == (8,)
            and _are_indices(categorical["bitset_idx"], len(predictor.raw_left_cat_bitsets))
            and is_categorical[categorical["feature_idx"]].all()
        ):
            return False
    return all(len(stage) == boosting.n_trees_per_iteration_ for stage in boosting._predictors)


def _is_neighbors_consistent(neighbors: Any) -> bool:
    n_samples = neighbors.n_samples_fit_
    targets: Any = getattr(neighbors, "_y", None)
    has_classes = hasattr(neighbors, "classes_") and np.ndim(targets) == 1
    return bool(
        neighbors._fit_X.shape == (n_samples, neighbors.n_features_in_)
        and (targets is None or len(targets) == n_samples)
        and (not has_classes or _are_indices(neighbors._y, len(neighbors.classes_)))
        and (neighbors._tree is None or neighbors._tree.data.shape == neighbors._fit_X.shape)
    )


def _is_search_tree_consistent(tree: Any) -> bool:
    data, indices, nodes, bounds = tree.get_arrays()
    n_samples, n_features = data.shape
    n_bounds = 2 if type(tree).__name__.startswith("KDTree") else 1
    return (
        indices.shape == (n_samples,)
        and _are_indices(indices, n_samples)
        and bounds.shape == (n_bounds, len(nodes), n_features)
        and _are_indices(np.stack([nodes["idx_start"], nodes["idx_end"]]), n_samples + 1)
        and len(nodes) > 0
        and _are_indices(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes))
    )


# By base class name, to avoid the imports: an attribute of fitted instances, and the check.
_CHECKS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "BaseLibSVM": ("_dual_coef_", _is_svm_consistent),
    "BaseDecisionTree": ("tree_", _is_tree_consistent),
    "BaseForest": ("estimators_", _is_forest_consistent),
    "BaseGradientBoosting": ("estimators_", _is_gradient_boosting_consistent),
    "BaseHistGradientBoosting": ("_predictors", _is_histogram_boosting_consistent),
    "NeighborsBase": ("_fit_X", _is_neighbors_consistent),
    "BinaryTree64": ("data", _is_search_tree_consistent),
    "BinaryTree32": ("data", _is_search_tree_consistent),
}
