from dataclasses import replace

import pytest

from hpopt.store.records import Variant
from support.run_records import (
    ELM,
    PROTOCOLS,
    SVM,
    build_elements,
    expand_series,
    inject_failures,
    make_run,
)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_results_table_lists_finished_results_at_every_stage(protocol):
    models = [SVM, *expand_series("elm", ELM.dimensions, alpha=[1, 2]), Variant("linear")]
    complete_run = make_run(models, ["ga"], protocol, n_splits=2, n_trials=3, n_samples=30)
    for run in (complete_run, inject_failures(complete_run)):
        for count in range(1, len(run.searches) + 1):
            for searches in (run.searches[:count], run.searches[-count:]):
                tables, _ = build_elements(replace(run, searches=searches, baselines=[]))
                finished = {search.model for search in searches}
                expected = [model.name for model in models if model.name in finished]
                assert [row["Model"] for row in tables["results"].records()] == expected
                assert ("failed-searches" in tables) == any(search.error for search in searches)
                assert not any(",nan" in table.to_csv() for table in tables.values())


def test_splits_table_has_score_of_each_split():
    run = make_run([SVM], ["ga"])
    rows = [row for row in build_elements(run)[0]["splits"].records() if row["Method"] == "svm"]
    assert [(row["Split"], row["Held-out accuracy"], row["Tuning score"]) for row in rows] == [
        (s.split, s.heldout and s.heldout.score, s.tuning_score) for s in run.searches
    ]


def test_results_table_labels_thinned_grid():
    run = make_run([SVM], ["grid", "ga"])
    searches = [
        replace(s, planned_evaluations=110) if s.tuner == "grid" else s for s in run.searches
    ]
    table = build_elements(replace(run, searches=searches))[0]["results"]
    assert [row["Tuner"] for row in table.records()[:2]] == ["grid (thinned)", "ga"]
    assert "110" in table.caption


def test_score_plot_omits_baseline_far_below_results():
    plot = build_elements(make_run([SVM], n_samples=3000, get_accuracy=lambda *_: 0.98))[1][
        "scores"
    ]
    assert [dot.label for dot in plot.dots] == ["svm / grid", "svm / ga", "svm / pso"]
