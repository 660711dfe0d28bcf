import numpy as np
import pytest

from hpopt.report.sections.parameter_importance import compute_parameter_importance
from hpopt.trials import Trial


def test_parameter_importance_approximates_total_sobol_indices_of_ishigami_function():
    dimensions = [{"name": name, "kind": "real", "low": -np.pi, "high": np.pi} for name in "xyzw"]
    points = np.random.default_rng(0).uniform(-np.pi, np.pi, (1000, 4))
    x, y, z, _ = points.T
    scores = np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)
    trials = [
        Trial(dict(zip("xyzw", p, strict=True)), s) for p, s in zip(points, scores, strict=True)
    ]
    total_indices = np.array([0.5576, 0.4424, 0.2437, 0])  # the analytic values
    expected = dict(zip("xyzw", total_indices / total_indices.sum(), strict=True))
    assert compute_parameter_importance(dimensions, trials) == pytest.approx(expected, abs=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_parameter_importance_recovers_linear_effects_from_few_trials(seed):
    dimensions = [{"name": name, "kind": "real", "low": 0, "high": 1} for name in "abcdefgh"]
    points = np.random.default_rng(seed).random((30, 8))
    trials = [Trial(dict(zip("abcdefgh", x, strict=True)), 2 * x[0] + x[1]) for x in points]
    expected = dict.fromkeys("cdefgh", 0) | {"a": 0.8, "b": 0.2}
    assert compute_parameter_importance(dimensions, trials) == pytest.approx(expected, abs=0.07)


def test_parameter_importance_handles_categories_and_inactive_parameters():
    dimensions = [
        {"name": "kernel", "kind": "choice", "choices": ["a", "b", "c"]},
        {"name": "degree", "kind": "integer", "low": 1, "high": 9, "log": True},
    ]
    trials = [
        Trial({"kernel": kernel} | ({"degree": degree} if degree > 1 else {}), kernel == "b")
        for kernel in "abc"
        for degree in range(1, 10)
    ]
    assert compute_parameter_importance(dimensions, trials)["kernel"] > 0.99


def test_parameter_importance_is_empty_for_constant_score():
    dimensions = [{"name": "x", "kind": "real", "low": 0, "high": 9}]
    assert compute_parameter_importance(dimensions, [Trial({"x": x}, 1.0) for x in range(9)]) == {}
