from dataclasses import replace

import numpy as np
import pytest

from hpopt.report.charts import Line
from hpopt.report.sections.progress import compute_progress_curve, find_y_limits
from hpopt.trials import Trial
from support.run_records import SVM, build_elements, make_run


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("evaluations", ([1, 2, 3, 4, 5], [np.nan, 0.6, 0.6, 0.6, 0.6])),
        ("seconds", ([0.5, 1, 2, 3, 4], [np.nan, 0.4, 0.5, 0.6, 0.6])),
    ],
)
def test_compute_progress_curve_orders_by_cost_and_skips_failures(unit, expected):
    results = [(np.nan, 0.5), (0.6, 3.0), (0.4, 1.0), (np.nan, 4.0), (0.5, 2.0)]
    trials = [Trial({}, score, elapsed=elapsed) for score, elapsed in results]
    search = replace(make_run().searches[0], trials=trials)
    np.testing.assert_equal(compute_progress_curve(search, unit)[:2], expected)


@pytest.mark.parametrize("unit", ["evaluations", "seconds"])
def test_progress_lines_end_at_mean_tuning_score(unit):
    run = make_run([SVM])
    lines = build_elements(run)[1][f"progress-svm-{unit}"].lines
    assert [line.label for line in lines] == ["grid", "ga", "pso"]
    for line in lines:
        scores = [search.tuning_score for search in run.searches if search.tuner == line.label]
        assert line.y[-1] == pytest.approx(np.mean(scores))


def test_find_y_limits_excludes_poor_initial_scores():
    x = np.arange(1, 21)
    lines = [Line("a", x, np.r_[0.1, [0.9] * 19]), Line("b", x, np.r_[0.2, [0.8] * 19])]
    assert find_y_limits(lines) == pytest.approx((0.79, 0.91))
