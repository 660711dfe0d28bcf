import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifier

from hpopt import ELMClassifier
from support.elm_problems import ACTIVATIONS, make_problem, make_targets


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("n_samples", "width"), [(90, 8), (90, 40), (90, 90), (90, 200), (4500, 30)]
)
def test_zero_alpha_matches_pseudoinverse(activation, n_samples, width):
    X, y = make_problem(n_samples)
    model = ELMClassifier(width, activation=activation, alpha=0, random_state=0).fit(X, y)
    expected = np.linalg.pinv(model.hidden_outputs(X), rtol=None) @ make_targets(y)
    assert_allclose(model.output_weights_, expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 5}])
@pytest.mark.parametrize(("n_samples", "alpha"), [(90, 1e-9), (90, 0.1), (4500, 1e-9), (4500, 3)])
def test_ridge_matches_scikit_learn(class_weight, n_samples, alpha):
    X, y = make_problem(n_samples)
    y[: n_samples // 3] = 0
    weights = None if class_weight == "balanced" else np.linspace(0, 2, n_samples)
    model = ELMClassifier(50, alpha=alpha, class_weight=class_weight, random_state=0)
    H = model.fit(X, y, weights).hidden_outputs(X)
    ridge = RidgeClassifier(alpha, fit_intercept=False, class_weight=class_weight, solver="svd")
    expected = ridge.fit(H, y, weights).decision_function(H)
    assert_allclose(model.decision_function(X), expected, atol=1e-8)


def test_default_alpha_prevents_overfitting_at_interpolation_threshold():
    X, y = make_problem(800, n_classes=2)

    def compute_accuracy(**params):
        model = ELMClassifier(200, random_state=0, **params).fit(X[:200], y[:200])
        return model.score(X[200:], y[200:])

    assert compute_accuracy() > compute_accuracy(alpha=0) + 0.15


def test_fit_and_predict_do_not_allocate_all_hidden_outputs():
    X, y = make_problem(60_000)
    tracemalloc.start()
    ELMClassifier(200, random_state=0).fit(X, y).predict(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 60_000 * 200 * 8 / 5
