import numpy as np
import pytest

from hpopt import (
    ParticleSwarm,
    Real,
)
from support.tuning import SVM_SPACE, compute_cone, get_candidates, start_tuner


def test_pso_iterations_override_default_budget():
    assert 400 < len(get_candidates(SVM_SPACE, ParticleSwarm(40, 10), compute_cone)) <= 440


def test_pso_respects_bounds_and_max_velocity():
    tuner = start_tuner(ParticleSwarm(10, 200, inertia=2), SVM_SPACE)
    previous = tuner.ask().copy()
    for _ in range(200):
        tuner.tell(previous.sum(axis=1))
        points = tuner.ask().copy()
        assert ((points >= 0) & (points <= 1)).all()
        assert np.abs(points - previous).max() <= 0.2 + 1e-12  # No wrap-around at a bound.
        previous = points


def test_pso_inertia_decreases_linearly():
    tuner = start_tuner(ParticleSwarm(1, 6, c1=0, c2=0, max_velocity=1e-3), {"x": Real(0, 1)})
    positions = []
    while len(points := tuner.ask()):
        positions.append(points.item())
        tuner.tell(np.zeros(1))
    steps = np.diff(positions)
    assert steps[1:] / steps[:-1] == pytest.approx([1.2, 1.0, 0.8, 0.6, 0.4])
