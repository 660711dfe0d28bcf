import numpy as np
import pytest
from sklearn import metrics

from hpopt.metrics import get_regression_metric

FUNCTIONS = [
    metrics.r2_score,
    metrics.explained_variance_score,
    metrics.mean_squared_error,
    metrics.root_mean_squared_error,
    metrics.mean_absolute_error,
    metrics.median_absolute_error,
    metrics.max_error,
    metrics.mean_absolute_percentage_error,
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("y_true", [[0, 1.5, -2, 7, 3], [1e9, 1e9 + 1, 1e9 + 5], [2, 2, 2]])
def test_regression_metric_matches_sklearn(function, y_true):
    y_true = np.array(y_true, float)
    y_pred = y_true + np.random.default_rng(0).normal(size=(3, len(y_true))) * [[0], [1], [9]]
    expected = [function(y_true, row) for row in y_pred]
    scores = get_regression_metric(function, {})(y_true, y_pred)
    np.testing.assert_allclose(scores, expected, rtol=1e-12)


def test_r2_of_one_sample_is_nan():
    assert np.isnan(get_regression_metric(metrics.r2_score, {})(np.ones(1), np.ones((2, 1)))).all()


def test_get_regression_metric_returns_none_for_options():
    assert get_regression_metric(metrics.r2_score, {"force_finite": False}) is None
