"""The model families of the portfolio: each one's lattice of parameters, and its cost.

Work is an estimate from the data's shape and the parameters, in units of about a millisecond of
one core. Stored searches resume by replaying it, so the lattices and estimates must not change.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from hpopt.trials import Params

SEARCH_TREE_COUNT = 60
FINAL_TREE_COUNT = 150
MAX_TREE_LEAVES = 2048  # bounds the size of the saved model
_MAX_TREE_VALUES = 100_000


class DataShape(NamedTuple):
    """The size of one training fold."""

    n_samples: int
    n_features: int
    n_outputs: int
    """The class count if there are more than two classes, and otherwise 1."""


@dataclass(frozen=True)
class Family:
    """A model of the catalog, with the values that the portfolio tries."""

    name: str
    axes: dict[str, list]
    """The ordered values of each parameter."""
    initial_params: list[Params]
    """The points of `axes` to try first, most promising first."""
    estimate_work: Callable[[Params, DataShape], float]
    """The cost of one point of `axes` on one fold."""
    free_axes: dict[str, list] = field(default_factory=dict)
    """Parameters whose values share one fit, and are therefore all tried at each point."""


def _estimate_svm_work(params: Params, shape: DataShape) -> float:
    solver_cost = 4e-6 * (1 + math.sqrt(params["C"]) / 2)
    return 1 + shape.n_samples**2 * (solver_cost + 2e-8 * shape.n_features)


def _estimate_trees_work(params: Params, shape: DataShape) -> float:
    n_samples, n_features, n_outputs = shape
    if n_outputs * min(n_samples, MAX_TREE_LEAVES) > _MAX_TREE_VALUES:
        return math.inf
    fraction = params["max_features"]
    split_feature_count = math.sqrt(n_features) if fraction == "sqrt" else fraction * n_features
    depth = math.log2(1 + n_samples / params["min_samples_leaf"])
    return SEARCH_TREE_COUNT * (0.9 + 1.4e-5 * n_samples * depth * (split_feature_count + 4))


def _estimate_boosting_work(params: Params, shape: DataShape) -> float:
    n_samples, n_features, n_outputs = shape
    leaf_count = params["max_leaf_nodes"]
    split_cost = leaf_count * (0.1 + 1e-5 * n_features * min(n_samples, 255))
    histogram_cost = 1.2e-6 * n_samples * (n_features + 20) * math.log2(leaf_count)
    return _BOOSTING_ITERATIONS[0] * n_outputs * (0.2 + split_cost + histogram_cost)


def _estimate_linear_work(params: Params, shape: DataShape) -> float:
    return 20 + 2e-4 * math.prod(shape)


def _estimate_alignment_work(params: Params, shape: DataShape) -> float:
    return 0.0  # the run aligns every pair once in any case, for the best-hit baseline


def estimate_work_limit(shape: DataShape) -> float:
    """Return the default budget per fold: that of 16 forests, and less for very small data."""
    forest_work = _estimate_trees_work(TREES.initial_params[0], shape._replace(n_outputs=1))
    return min(16 * forest_work, 4.0 * shape.n_samples * max(1, shape.n_features / 300))


def _list_points(**axes: list) -> list[Params]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


_BOOSTING_ITERATIONS = [150, 100, 60, 35, 20]

# The inputs have a total variance of 1, so gamma=1 is scikit-learn's "scale".
SVM = Family(
    "svm",
    {
        "C": [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0, 256.0, 1024.0],
        "gamma": [2.0**exponent for exponent in range(-8, 6)],
    },
    _list_points(C=[2.0, 16.0, 0.5, 256.0], gamma=[1.0, 0.25, 4.0, 0.03125]),
    _estimate_svm_work,
)
TREES = Family(
    "extra-trees",
    {"max_features": ["sqrt", 0.5, 1.0], "min_samples_leaf": [1, 3, 8]},
    _list_points(max_features=["sqrt"], min_samples_leaf=[1]),
    _estimate_trees_work,
)
BOOSTING = Family(
    "boosting",
    {
        "max_leaf_nodes": [4, 8, 16, 32, 64],
        "learning_rate": [0.04, 0.08, 0.15, 0.3],
        "min_samples_leaf": [3, 10, 30],
    },
    _list_points(max_leaf_nodes=[16, 8, 4], learning_rate=[0.15], min_samples_leaf=[10]),
    _estimate_boosting_work,
    {"max_iter": _BOOSTING_ITERATIONS},
)
LINEAR = Family(
    "linear", {}, [{}], _estimate_linear_work, {"alpha": [0.3, 3.0, 0.03, 30.0, 0.003, 0.0003]}
)
CATALOG_FAMILIES = (SVM, TREES, BOOSTING, LINEAR)
ALIGNMENT = Family("alignment", {}, [{}], _estimate_alignment_work)
