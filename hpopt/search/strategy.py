"""Choices that follow from a problem's size and its fast path, and never from the clock."""

import copy

import numpy as np

from hpopt.evaluation.grouping import group_candidates
from hpopt.evaluation.problem import Problem
from hpopt.space import Space
from hpopt.sweeps.base import Sweep
from hpopt.tuners import Tuner
from hpopt.tuners.auto import Auto
from hpopt.tuners.base import CostModel
from hpopt.tuners.bayesian import GP

_MIN_HALVING_SAMPLES = 20_000
_MIN_SUPERLINEAR_HALVING_SAMPLES = 4_000
_MIN_HALVING_CLASSES = 60  # an SVM solves a problem for each pair
_MIN_RACING_FOLDS = 3


def bind_cost_model(tuner: Tuner, problem: Problem, space: Space) -> Tuner:
    """Return a copy of `tuner` whose `cost_model` describes `problem`."""
    tuner = copy.copy(tuner)
    tuner.cost_model = _estimate_cost_model(problem, space)
    return tuner


def _estimate_cost_model(problem: Problem, space: Space) -> CostModel:
    sweep = _find_sweep(problem, space)
    if sweep is None:
        return CostModel()
    free_parameters = frozenset(
        name
        for name in space.names
        if sweep.free_parameters & problem.steps.split_params({name: None})[-1].keys()
    )
    return CostModel(not sweep.calls_estimator, free_parameters)


def choose_pruner(problem: Problem, space: Space, tuner: Tuner) -> str | None:
    """Return the pruner that "auto" stands for."""
    if not (isinstance(tuner, Auto | GP) and space.ordinal_mask.any()):
        return None
    n_samples = problem.max_train_size
    sweep = _find_sweep(problem, space)
    if sweep is not None and not sweep.calls_estimator:
        # Otherwise a group costs little more than its first candidate, so pruning saves nothing.
        n_classes = 1 if (labels := problem.class_labels) is None else len(np.unique(labels))
        is_large = (
            n_samples >= _MIN_SUPERLINEAR_HALVING_SAMPLES or n_classes >= _MIN_HALVING_CLASSES
        )
        return "halving" if sweep.has_superlinear_cost and is_large else None
    if n_samples >= _MIN_HALVING_SAMPLES:
        return "halving"
    return "racing" if len(problem.folds) >= _MIN_RACING_FOLDS else None


def _find_sweep(problem: Problem, space: Space) -> Sweep | None:
    """Return the sweep of the candidate at the center of the first alternative."""
    [params] = space.decode(space.get_center(0)[None])
    [group] = group_candidates(problem, {0: params}, problem.max_train_size)
    return group.fast_path.sweep if group.fast_path else None
