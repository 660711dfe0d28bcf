"""How much of the variance in the tuning score each parameter accounts for."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  # loads its BLAS, so that the thread limit applies to it
from threadpoolctl import threadpool_limits

from hpopt.report.charts import MAX_DOTS, Chart, Dot, DotPlot, Element
from hpopt.report.comparison import Comparison
from hpopt.report.formats import PERCENT_FORMATTER
from hpopt.report.parameter_axes import make_axis
from hpopt.report.table import Column, Table
from hpopt.trials import Trial
lazy from hpopt.tuners.gaussian_process import GaussianProcess

_MIN_TRIALS = 6
_MAX_TRIALS = 200
_FIT_COUNT = 3  # each fit makes a few optimizer steps, and continues from the previous one
_SAMPLE_COUNT = 1000


def build_section(comparison: Comparison) -> Iterator[Element]:
    if comparison.chosen is None or comparison.chosen.model.is_ensemble:
        return
    model = comparison.chosen.model
    results = [result for result in comparison.results if result.model is model]
    trials = comparison.get_scored_trials(*results)
    with threadpool_limits(1, "blas"):  # threads are slower on such small matrices
        importances = compute_parameter_importance(model.dimensions, trials, comparison.sign)
    if not importances:
        return
    title = f"Parameter importance for {model.name}"
    caption = (
        "Each parameter's total effect on the score, interactions included, in a Gaussian "
        f"process fitted to {min(len(trials), _MAX_TRIALS):,} complete trials. It depends on the "
        "ranges that were searched."
    )
    dots = [Dot(name, value, (0, value)) for name, value in importances.items()]
    plot = DotPlot("Importance", dots[:MAX_DOTS], is_percentage=True)
    yield Chart("parameter-importance", title, caption, plot)
    columns = [Column("Parameter"), Column("Importance", PERCENT_FORMATTER.format_score)]
    rows = [list(row) for row in importances.items()]
    yield Table("parameter-importance", title, caption, columns, rows, "half_width")


def compute_parameter_importance(
    dimensions: list[dict[str, Any]], trials: list[Trial], sign: int = 1
) -> dict[str, float]:
    """Estimate each parameter's total-effect Sobol index, normalized to a sum of 1, descending."""
    dimensions = [dimension for dimension in dimensions if dimension["kind"] != "subset"]
    if not dimensions or len(trials) < _MIN_TRIALS:
        return {}
    rng = np.random.default_rng(0)
    trials = [trials[index] for index in rng.permutation(len(trials))[:_MAX_TRIALS]]
    scores = sign * np.array([trial.score for trial in trials])
    # A few diverged trials would otherwise account for all the variance.
    scores = np.maximum(scores, np.quantile(scores, 0.05, method="higher"))
    if np.ptp(scores) == 0:
        return {}
    scores = (scores - scores.min()) / np.ptp(scores)
    blocks = [_encode_dimension(dimension, trials) for dimension in dimensions]
    input_indices = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    surrogate = GaussianProcess(input_indices, len(blocks), np.zeros(len(input_indices), bool))
    for _ in range(_FIT_COUNT):
        surrogate.fit(np.hstack(blocks), (scores - scores.mean()) / scores.std())

    # Jansen's estimator: resample one parameter at a time, from its distinct evaluated values.
    samples = [rng.choice(np.unique(block, axis=0), (2, _SAMPLE_COUNT)) for block in blocks]
    base, alternative = np.concatenate(samples, axis=-1)
    base_scores = surrogate.predict(base).mean
    points = (np.where(input_indices == index, alternative, base) for index in range(len(blocks)))
    effects = np.array([np.square(surrogate.predict(X).mean - base_scores).mean() for X in points])
    if not effects.any():
        return {}
    order = np.argsort(-effects, kind="stable")
    return {dimensions[index]["name"]: float(effects[index] / effects.sum()) for index in order}


def _encode_dimension(dimension: dict[str, Any], trials: list[Trial]) -> np.ndarray:
    """Encode a parameter's values as features in [0, 1], of shape (n_trials, n_features)."""
    if axis := make_axis(dimension, trials):
        units = (axis.to_coordinates(trials) - axis.low) / (axis.high - axis.low)
        # The second feature marks a value that is inactive or is not a number.
        return np.column_stack([np.nan_to_num(units, nan=0.5), np.isnan(units)])
    values = [str(trial.params.get(dimension["name"])) for trial in trials]
    categories, codes = np.unique(values, return_inverse=True)
    return np.eye(len(categories))[codes] / 2
