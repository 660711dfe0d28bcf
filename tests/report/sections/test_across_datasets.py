from dataclasses import replace

import numpy as np
import pytest

from hpopt.report.charts import Chart
from hpopt.report.comparison import build_comparisons
from hpopt.report.ranking import rank_methods
from hpopt.report.sections.across_datasets import build_section, compute_regrets
from hpopt.report.sections.progress import ProgressCurve
from support.run_records import SVM, make_run

ACCURACIES = {"grid": 0.5, "ga": 0.9, "pso": 0.9}


def build_plots(**changes):
    run = make_run(
        [SVM],
        ACCURACIES,
        "none",
        data_names="abcdefgh",
        get_accuracy=lambda _, t: ACCURACIES[t.name],
    )
    comparisons = build_comparisons(replace(run, **changes))
    elements = build_section(comparisons, rank_methods(comparisons))
    return {element.name: element.plot for element in elements if isinstance(element, Chart)}


def test_compute_regrets_matches_manual_calculation():
    curves = [
        ProgressCurve(np.array([1.0, 3.0]), np.array([0.5, 0.9]), worst_score=0.5),
        ProgressCurve(np.array([2.0, 4.0]), np.array([0.7, 0.7]), worst_score=0.1),
    ]
    regrets = compute_regrets(curves, np.array([1, 2, 3, 9]))
    np.testing.assert_allclose(regrets, [[0.5, 0.5, 0, 0], [1, 0.25, 0.25, 0.25]])


@pytest.mark.parametrize("unit", ["evaluations", "seconds"])
def test_mean_rank_lines_end_with_worst_tuner_last(unit):
    grid, ga, pso = build_plots()[f"rank-{unit}"].lines
    assert (grid.label, grid.y[-1]) == ("svm / grid", 3)
    assert ga.y[-1] + pso.y[-1] == pytest.approx(3)
    assert ga.band[0][-1] < ga.y[-1] < ga.band[1][-1]


def test_rank_diagram_links_only_methods_that_do_not_differ():
    plot = build_plots()["ranks"]
    assert plot.dots[2].label == "svm / grid"
    assert plot.linked_rows == [(0, 1)]


def test_rank_diagram_marks_methods_that_do_not_differ_from_reference():
    plot = build_plots(reference="ga")["ranks"]
    assert [dot.label for dot in plot.dots if dot.is_hollow] == ["svm / pso"]
