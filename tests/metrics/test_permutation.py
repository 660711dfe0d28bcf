import numpy as np
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression

from hpopt.metrics.permutation import compute_permutation_importance


def test_permutation_importance_matches_sklearn():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X @ [2, 1, 0]
    model = LinearRegression().fit(X, y)
    original = X.copy()
    by_feature, by_set = compute_permutation_importance(
        model.predict, X, y, "r2", "abc", {"ab": [0, 1], "c": [2]}, seed=0
    )
    expected = permutation_importance(model, X, y, n_repeats=20, random_state=0).importances_mean
    assert list(by_feature.values()) == pytest.approx(expected, rel=0.1, abs=1e-12)
    assert by_set == pytest.approx({"ab": 2, "c": 0}, rel=0.1, abs=1e-12)
    np.testing.assert_array_equal(X, original)


@pytest.mark.parametrize(("n_features", "expected_count"), [(20, 20), (100, 0)])
def test_permutation_importance_respects_max_predictions(n_features, expected_count):
    X = np.random.default_rng(0).normal(size=(5000, n_features))
    row_counts = []

    def predict(rows):
        row_counts.append(len(rows))
        return (rows[:, 0] > 0).astype(int)

    names = [f"x{index}" for index in range(n_features)]
    by_feature, _ = compute_permutation_importance(
        predict, X, (X[:, 0] > 0).astype(int), "accuracy", names, {}, seed=0, max_predictions=2000
    )
    assert sum(row_counts) <= 2000
    assert len(by_feature) == expected_count
    assert [name for name, value in by_feature.items() if value] == ["x0"][:expected_count]
