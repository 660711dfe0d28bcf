import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen

from hpopt.solvers.differential_evolution import Fitness, evolve_population, is_preferred


def minimize_loss(compute_loss, n_dim, bound, generations):
    rng = np.random.default_rng(0)
    population = rng.uniform(-bound, bound, (30, n_dim))
    return evolve_population(
        lambda x: Fitness(compute_loss(x), 0.0), population, (-bound, bound), generations, 0, rng
    )


def test_evolution_finds_the_rosenbrock_minimum():
    assert_allclose(minimize_loss(rosen, 2, 2, 150).best_vector, 1, atol=1e-3)


def test_evolution_respects_bounds():
    result = minimize_loss(lambda x: np.sum((x - 5) ** 2), 3, 1, 40)
    assert_allclose(result.best_vector, 1)


def test_adaptation_favors_the_greedy_strategy_on_a_sphere():
    _, rand_to_best, rand_2, _ = minimize_loss(lambda x: x @ x, 10, 1, 30).strategy_probabilities
    assert rand_to_best > rand_2


@pytest.mark.parametrize(
    ("loss", "complexity", "expected"),
    [(0.9, 9.0, True), (0.99, 9.0, False), (1.01, 0.5, True), (1.1, 0.5, False)],
)
def test_complexity_decides_only_within_the_tolerance(loss, complexity, expected):
    assert is_preferred(Fitness(loss, complexity), Fitness(1.0, 1.0), tol=0.02) is expected
