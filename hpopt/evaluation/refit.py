"""Fit the model that a search selected: the one that is evaluated, returned or saved."""

from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from hpopt.sweeps.base import FastPathUnsupportedError, Sweep
from hpopt.sweeps.fitting import fit_with_iteration_limit
from hpopt.sweeps.registry import FAST_SWEEPS
from hpopt.trials import Params


def refit_estimator(model: Any, X: Any, y: Any, fit_params: Params, memory_limit_bytes: int) -> Any:
    """Fit `model` in place and return it, using the `refit` hook of its final step's sweep."""
    step = model.steps[-1][1] if isinstance(model, Pipeline) else model
    sweep = _find_refit_sweep(step)
    if sweep is None:
        return fit_with_iteration_limit(model, X, y, fit_params)
    # Only the step's own fit receives the samples and weights that a pipeline prepares for it.
    step.fit = partial(_fit_step, sweep, step, memory_limit_bytes)
    try:
        return fit_with_iteration_limit(model, X, y, fit_params)
    finally:
        del step.fit


def _find_refit_sweep(step: Any) -> Sweep | None:
    params = step.get_params(deep=False) if hasattr(step, "get_params") else {}
    for sweep in FAST_SWEEPS:
        if type(sweep).refit is not Sweep.refit and sweep.supports(type(step), params, "predict"):
            return sweep
    return None


def _fit_step(
    sweep: Sweep, step: Any, memory_limit_bytes: int, X: Any, y: Any, sample_weight: Any = None
) -> Any:
    try:
        sweep.refit(step, X, y, sample_weight, memory_limit_bytes)
    except FastPathUnsupportedError:
        type(step).fit(step, X, y, sample_weight=sample_weight)
    return step
