"""Predicted against true values, and residuals, of the chosen regression result."""

from collections.abc import Iterator

import numpy as np

from hpopt.report.charts import Chart, ScatterPlot
from hpopt.report.comparison import DatasetComparison

_MAX_POINTS = 2000


def build_section(comparison: DatasetComparison) -> Iterator[Chart]:
    chosen = comparison.chosen
    if comparison.data.classes or not chosen or not chosen.heldout:
        return
    # A row that is held out several times is drawn once.
    indices = np.unique(comparison.pool_test_rows(chosen), return_index=True)[1]
    caption = "Each point is a held-out row."
    if len(indices) > _MAX_POINTS:
        caption = f"A random sample of {_MAX_POINTS:,} of the {len(indices):,} held-out rows."
        indices = np.random.default_rng(0).choice(indices, _MAX_POINTS, replace=False)
    y_true, y_pred = (values[indices] for values in comparison.pool_predictions(chosen))
    caption += " The dashed line is an exact prediction."
    plot = ScatterPlot("True value", "Predicted value", y_true, y_pred, reference_slope=1)
    yield Chart("predicted", f"Predictions of {chosen.label}", caption, plot)
    plot = ScatterPlot("Predicted value", "True − predicted", y_pred, y_true - y_pred, 0)
    yield Chart("residuals", f"Residuals of {chosen.label}", caption, plot)
