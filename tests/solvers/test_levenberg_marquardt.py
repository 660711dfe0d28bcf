import numpy as np
import pytest
from numpy.testing import assert_allclose

from hpopt.solvers.design import TrainingSet
from hpopt.solvers.levenberg_marquardt import Jacobian, NetworkObjective
from support.elm_problems import ACTIVATIONS, make_problem


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_jacobian_matches_finite_differences(activation, monkeypatch):
    monkeypatch.setattr("hpopt.solvers.levenberg_marquardt._STEP_DTYPE", np.float64)
    X, y = make_problem(20, n_features=6)
    rng = np.random.default_rng(0)
    training_set = TrainingSet(X, y, np.array([1.0, 2.0, 0.5]), rng.uniform(0.5, 2, 20))
    objective = NetworkObjective(
        training_set, training_set.layer_sampler.sample_layer(activation, 4, seed=0)
    )
    theta = rng.normal(size=4 * 7 + 5 * 3)

    def compute_residuals(theta):
        return (objective.run_forward(theta)[1] * np.sqrt(objective.loss_weight)).ravel()

    unit_vectors = np.eye(len(theta))
    expected = [
        (compute_residuals(theta + 1e-6 * e) - compute_residuals(theta - 1e-6 * e)) / 2e-6
        for e in unit_vectors
    ]
    jacobian = Jacobian(objective, theta, objective.run_forward(theta)[0])
    assert_allclose([jacobian.matvec(e).ravel() for e in unit_vectors], expected, atol=1e-6)
    rows = [jacobian.rmatvec(e.reshape(3, 20)) for e in np.eye(60)]
    assert_allclose(np.transpose(rows), expected, atol=1e-6)
