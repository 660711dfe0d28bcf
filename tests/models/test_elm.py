import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from hpopt import ELMClassifier, ELMRegressor
from support.elm_problems import ACTIVATIONS, make_problem


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("scale", [1e-9, 1e200])
def test_fit_is_invariant_to_scale_and_offset(activation, scale):
    X, y = make_problem()
    X_scaled = (X + 50) * scale
    model = ELMClassifier(30, activation=activation, random_state=0)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X_scaled, y).decision_function(X_scaled), expected, atol=1e-8)


def test_unpruned_elm_does_not_import_numba():
    code = "import sys, hpopt; hpopt.ELMClassifier().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_regressor_passes_scikit_learn_checks():
    check_estimator(ELMRegressor(), on_skip=None)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("n_samples", "alpha"), [(90, 1e-9), (90, 0.1), (4500, 0.1)])
def test_regressor_matches_scikit_learn_ridge(activation, n_samples, alpha):
    X, y = make_friedman1(n_samples, random_state=0)
    weights = np.linspace(0, 2, n_samples)
    model = ELMRegressor(30, activation=activation, alpha=alpha, random_state=0).fit(X, y, weights)
    H, mean = model.hidden_outputs(X), np.average(y, weights=weights)
    ridge = Ridge(alpha, fit_intercept=False, solver="svd").fit(H, y - mean, weights)
    assert_allclose(model.predict(X), ridge.predict(H) + mean, atol=1e-7)


def test_regressor_is_equivariant_to_target_scale_and_offset():
    X, y = make_friedman1(90, random_state=0)
    model = ELMRegressor(30, random_state=0)
    expected = 1e3 * model.fit(X, y).predict(X) + 1e9
    assert_allclose(model.fit(X, 1e3 * y + 1e9).predict(X), expected, rtol=1e-12)
