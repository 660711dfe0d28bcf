"""Spaces and objectives for the tests of tuners."""

import math

import numpy as np

from hpopt import Log2, Real, maximize
from hpopt.space import Space

SVM_SPACE = {"C": Log2(-5, 16), "gamma": Log2(-15, 3)}
SPACE_2D = {"x": Real(-1, 1), "y": Real(-1, 1)}


def compute_cone(params):
    """Return minus the distance to an optimum in `SVM_SPACE`."""
    return -math.hypot(math.log2(params["C"]) - 6.3, math.log2(params["gamma"]) + 4.4)


def get_candidates(space, tuner, objective=lambda params: 0, **options):
    result = maximize(objective, space, tuner=tuner, random_state=0, **options)
    return [trial.params for trial in result.trials]


def start_tuner(tuner, space, evaluations=None, seed=0):
    tuner.start(Space(space), evaluations, np.random.default_rng(seed))
    return tuner
