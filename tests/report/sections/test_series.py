import numpy as np
import pytest

from support.run_records import SVM, build_elements, expand_series, get_heldout_results, make_run


def test_tuner_series_has_line_per_generation_count_and_grids_as_levels():
    tuners = expand_series("ga", generations=[10, 30], population=[20, 40, 60])
    run = make_run([SVM], [*tuners, *expand_series("grid", step=[2, 1])], "none")
    plots = build_elements(run)[1]
    plot = plots["series-ga-score"]
    assert (plot.x_label, plot.y_label) == ("population", "Tuning accuracy")
    assert [line.label for line in plot.lines] == ["generations = 10", "generations = 30"]
    scores = [search.tuning_score for search in run.searches if search.tuner == tuners[4].name]
    assert plot.lines[1].y[1] == pytest.approx(np.mean(scores))
    assert list(plot.reference_levels) == ["grid step=2", "grid step=1"]
    assert plots["series-ga-seconds"].lines[0].y == pytest.approx([0.12] * 3)


def test_model_series_share_plot_of_fit_seconds():
    models = expand_series("velm", n_estimators=[1, 5]) + expand_series(
        "vopelm", n_estimators=[1, 5]
    )
    run = make_run(models, ["auto"], "test set")
    plot = build_elements(run)[1]["series-velm-vopelm-seconds"]
    assert [line.label for line in plot.lines] == ["velm", "vopelm"]
    seconds = [result.fit_seconds for result in get_heldout_results(run, models[3].name, "auto")]
    assert plot.lines[1].y[1] == pytest.approx(np.mean(seconds))


def test_cross_table_has_model_rows_and_activation_columns():
    models = expand_series("elm", activation=["linear", "sigmoid"])
    models += expand_series("svm", kernel=["linear"])
    run = make_run(models, ["auto"], "random splits")
    elm_row, svm_row = build_elements(run)[0]["crossed-score"].records()
    scores = [result.score for result in get_heldout_results(run, models[1].name, "auto")]
    assert elm_row["sigmoid mean"] == pytest.approx(np.mean(scores))
    assert elm_row["sigmoid sd"] == pytest.approx(np.std(scores, ddof=1))
    assert svm_row["sigmoid mean"] is None


def test_series_plot_omits_infinite_value_that_table_keeps():
    tables, plots = build_elements(make_run(expand_series("linear", C=[1, 10, np.inf]), ["auto"]))
    assert plots["series-linear-score"].lines[0].x.tolist() == [1, 10]
    assert [row[0] for row in tables["series-linear"].format_rows()] == ["1", "10", "inf"]
