import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from hpopt import HpoptError, LMNetworkClassifier
from support.elm_problems import make_problem, make_targets


def test_linear_network_converges_to_least_squares():
    X, y = make_problem()
    model = LMNetworkClassifier(5, activation="linear", alpha=0, tol=1e-12, random_state=0)
    A = np.column_stack([X, np.ones(len(X))])
    expected = A @ np.linalg.lstsq(A, make_targets(y))[0]
    assert_allclose(model.fit(X, y).decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("activation", ["sigmoid", "gaussian"])
def test_fit_learns_xor_and_records_its_loss(activation):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = X.prod(axis=1) > 0
    model = LMNetworkClassifier(6, activation=activation, alpha=0, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.93
    assert (np.diff(model.loss_curve_) <= 0).all()
    residuals = model.decision_function(X) - make_targets(y)[:, 1]
    assert model.loss_curve_[-1] == pytest.approx(2 * np.mean(residuals**2), rel=1e-4)


def test_fit_warns_at_max_iter():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        LMNetworkClassifier(5, max_iter=1, random_state=0).fit(*make_problem())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_does_not_allocate_the_jacobian():
    X, y = make_problem(900, n_classes=10, n_features=56)
    tracemalloc.start()
    LMNetworkClassifier(200, max_iter=3, random_state=0).fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**25  # the Jacobian would take 2**30


def test_fit_rejects_n_hidden_above_limit():
    with pytest.raises(HpoptError, match="n_hidden <= 2,000"):
        LMNetworkClassifier(5000).fit(*make_problem())
