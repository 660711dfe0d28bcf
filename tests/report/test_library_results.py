import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import hpopt
from hpopt import report

TREE = DecisionTreeClassifier(random_state=0)


@pytest.fixture(scope="module")
def search():
    space = {
        "standardscaler": [StandardScaler(), "passthrough"],
        "decisiontreeclassifier__max_depth": [1, 2, 3, None],
        "decisiontreeclassifier__class_weight": [None, {0: 2}],
    }
    search = hpopt.SearchCV(make_pipeline(StandardScaler(), TREE), space, cv=2, n_jobs=1)
    return search.fit(*load_iris(return_X_y=True))


def test_tables_rejects_unfitted_search():
    with pytest.raises(hpopt.HpoptError, match="fit"):
        report.tables(hpopt.SearchCV(TREE, {"max_depth": [1]}))


def test_tables_show_best_score_and_evaluation_count(search):
    (row,) = report.tables(search)["results"].records()
    assert (row["Tuning score"], row["Evaluations"]) == (pytest.approx(search.best_score_), 16)


def test_figures_show_progress_and_each_parameter(search):
    figures = report.figures(search)
    curve = figures["progress-DecisionTreeClassifier-evaluations"].axes[0].lines[0]
    assert curve.get_ydata()[-1] == pytest.approx(search.best_score_)
    assert "landscape-DecisionTreeClassifier-standardscaler" in figures


@pytest.fixture(scope="module")
def minimum():
    space = {"x": hpopt.Real(-1, 1), "y": hpopt.Real(-1, 1), "<b>": ["<i>", "<u>"]}
    return hpopt.minimize(
        lambda p: p["x"] ** 2, space, tuner="random", max_evals=40, random_state=0
    )


def test_tables_of_minimize_list_lowest_values_first(minimum):
    values = [row["Objective value"] for row in report.tables(minimum)["candidates"].records()]
    assert values == sorted(trial.score for trial in minimum.trials)[:10]


def test_figures_of_minimize_show_running_minimum(minimum):
    curve = report.figures(minimum)["progress-objective-evaluations"].axes[0].lines[0]
    assert curve.get_ydata()[[0, -1]].tolist() == [minimum.trials[0].score, minimum.best_score]


def test_write_report_of_minimize_has_sections_of_search_only(minimum, tmp_path):
    html = report.write_report(minimum, tmp_path).read_text("utf-8")
    assert f"{minimum.best_score:#.6g}" in html
    assert "Parameter importance" in html
    assert "experiment.yaml" not in html
    assert (tmp_path / "tables/candidates.tex").exists()


def test_render_html_summary_escapes_parameters(minimum):
    html = report.render_html_summary(minimum)
    assert "40 trials" in html
    assert "&lt;b&gt;" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))


def test_tables_show_best_index_of_callable_refit():
    search = hpopt.SearchCV(TREE, {"max_depth": [1, 3]}, cv=2, n_jobs=1, refit=lambda _: 0)
    search.fit(*load_iris(return_X_y=True))
    (row,) = report.tables(search)["results"].records()
    assert row["Parameters"] == "max_depth = 1"
    assert row["Tuning score"] == pytest.approx(search.cv_results_["mean_test_score"][0])
