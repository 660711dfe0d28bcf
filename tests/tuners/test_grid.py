import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

from hpopt import (
    Grid,
    Integer,
    Real,
    maximize,
)
from support.tuning import SVM_SPACE, compute_cone, get_candidates


@pytest.mark.parametrize("tuner", ["grid", "auto"])
def test_grid_follows_parameter_grid_order(tuner):
    spec = [
        {"z": [3, 1, 2], "B": ["x", None], "a": np.arange(900)},
        {},
        {"z": [7], "k": (0.5, {"w": 1})},
    ]
    assert get_candidates(spec, tuner) == list(ParameterGrid(spec))


def test_grid_default_step_gives_libsvm_grid():
    libsvm_grid = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
    assert get_candidates(SVM_SPACE, "grid") == list(ParameterGrid(libsvm_grid))
    assert len(get_candidates(SVM_SPACE, Grid(step=0.5))) == 43 * 37


def test_grid_includes_both_bounds_of_range():
    assert [p["n"] for p in get_candidates({"n": Integer(10, 500)}, Grid(points=50))] == [
        *range(10, 501, 10)
    ]


@pytest.mark.parametrize("budget", [12, 50, 109])
def test_grid_over_budget_covers_every_value(budget):
    result = maximize(compute_cone, SVM_SPACE, tuner="grid", max_evals=budget, random_state=0)
    assert len(result.trials) == budget
    assert [len({trial.params[name] for trial in result.trials}) for name in SVM_SPACE] == [11, 10]
    assert f"{budget} of the grid's 110 points" in result.stop_reason


@pytest.mark.parametrize(
    ("dimension", "n_values", "expected"),
    [
        (Real(1e-4, 1, log=True), 5, [1e-4, 1e-3, 0.01, 0.1, 1]),
        (Integer(10, 1000, log=True), 3, [10, 100, 1000]),
        (Integer(1, 8, log=True), 11, [1, 2, 3, 4, 5, 6, 7, 8]),
        (Integer(1, 16, log=True), 9, [1, 2, 3, 4, 5, 6, 8, 11, 16]),
    ],
)
def test_grid_is_geometric_on_log_scale(dimension, n_values, expected):
    candidates = get_candidates({"x": dimension}, Grid(points=n_values))
    assert [params["x"] for params in candidates] == expected
