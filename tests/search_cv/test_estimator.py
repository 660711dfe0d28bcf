"""What `SearchCV` adds to `GridSearchCV`: interruption, extension, callbacks and display."""

import numpy as np
import pytest
from sklearn.callback import FitCallback, ProgressBar
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hpopt import HpoptError, Log2, SearchCV

X, y = load_iris(return_X_y=True)
DEPTHS = {"max_depth": [1, 2, 3, 4]}


class TaskRecorder(FitCallback):
    def __init__(self, stop_score=2):
        self.stop_score = stop_score
        self.task_names = []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        self.task_names.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.task_names.append(context.task_name)
        return hasattr(context, "trial") and context.trial.score > self.stop_score


def test_keyboard_interrupt_leaves_finished_trials():
    def score_or_interrupt(estimator, X, y):
        if estimator.max_depth == 3:
            raise KeyboardInterrupt
        return estimator.score(X, y)

    search = SearchCV(DecisionTreeClassifier(), DEPTHS, scoring=score_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert search.cv_results_["params"] == [{"max_depth": 1}, {"max_depth": 2}]
    assert (search.best_params_, search.history_.stop_reason) == ({"max_depth": 2}, "interrupted")


def test_interrupted_refit_discards_earlier_best_estimator(monkeypatch):
    def raise_interrupt(*args):
        raise KeyboardInterrupt

    search = SearchCV(DecisionTreeClassifier(), {"max_depth": [1]}).fit(X, y)
    monkeypatch.setattr("hpopt.search_cv.estimator.refit_estimator", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        search.set_params(param_grid={"max_depth": [2]}).fit(X, y)
    assert search.best_params_ == {"max_depth": 2}
    with pytest.raises(NotFittedError):
        search.predict(X)


def test_larger_max_evals_extends_store(tmp_path):
    space = {"C": Log2(-5, 15), "gamma": Log2(-15, 3)}
    search = SearchCV(SVC(), space, max_evals=20, store=tmp_path)
    first = search.fit(X, y).history_.trials
    extended = search.set_params(max_evals=50).fit(X, y).history_.trials
    assert (extended[:20], len(extended)) == (first, 50)
    with pytest.raises(HpoptError, match="cv"):
        search.set_params(max_evals=60, cv=3).fit(X, y)


@pytest.mark.filterwarnings("ignore:The auto-propagated callbacks")
def test_set_callbacks_reports_each_trial():
    recorder = TaskRecorder()
    SearchCV(DecisionTreeClassifier(), DEPTHS).set_callbacks(recorder, ProgressBar()).fit(X, y)
    last_tasks = ["search", "refit-with-best-params", "fit", "teardown"]
    assert recorder.task_names == ["candidate-evaluation"] * 4 + last_tasks


def test_set_callbacks_reports_initial_params_outside_grid():
    recorder = TaskRecorder()
    options = {"tuner": "grid", "initial_params": [{"ccp_alpha": 0.3}], "refit": False}
    search = SearchCV(DecisionTreeClassifier(), {"ccp_alpha": Log2(-3, -1)}, **options)
    search.set_callbacks(recorder).fit(X, y)
    assert recorder.task_names.count("candidate-evaluation") == 3


def test_failure_warning_points_to_caller():
    with pytest.warns(FitFailedWarning) as records:
        SearchCV(DecisionTreeClassifier(), {"max_depth": [-1, 1]}).fit(X, y)
    assert records[0].filename == __file__


def test_slow_search_warns_while_every_trial_fails(monkeypatch):
    monkeypatch.setattr("hpopt.search_cv.callbacks._FAILURE_WARNING_SECONDS", 0)

    def count_early_warnings(depths):
        with pytest.warns(FitFailedWarning) as records:
            SearchCV(DecisionTreeClassifier(), {"max_depth": depths}, cv=2).fit(X, y)
        return sum("so far has failed" in str(record.message) for record in records)

    assert count_early_warnings([-1, -2, 1]) == 1
    assert count_early_warnings([1, -1, -2]) == 0


@pytest.mark.parametrize("name", ["C", "svc_C", "svm__C"])
def test_missing_step_prefix_error_suggests_full_name(name):
    with pytest.raises(HpoptError, match="Did you mean 'svc__C'"):
        SearchCV(make_pipeline(SVC()), {name: [1, 2]}).fit(X, y)


def test_callback_stops_search():
    search = SearchCV(DecisionTreeClassifier(), DEPTHS).set_callbacks(TaskRecorder(0.9)).fit(X, y)
    assert len(search.history_.trials) == 2
    assert search.history_.stop_reason == "a callback requested the stop"


def test_html_display_shows_results_once_fitted():
    search = SearchCV(DecisionTreeClassifier(random_state=0), DEPTHS)
    unfitted = search._repr_mimebundle_()["text/html"]
    fitted = search.fit(X, y)._repr_mimebundle_()["text/html"]
    assert "evaluated all 4 candidates" in fitted
    assert "evaluated all" not in unfitted


def test_randomized_search_argument_error_names_equivalent():
    with pytest.raises(HpoptError, match="In place of n_iter, use max_evals"):
        SearchCV(SVC(), param_distributions={"C": [1]}, n_iter=5)


def test_documented_nested_recipe_keeps_groups_whole_at_both_levels():
    groups = np.arange(len(y)) % 30

    def score_leak_free(estimator, X, y):
        fitted = getattr(estimator, "best_estimator_", estimator)
        inner_score = getattr(estimator, "best_score_", 1.0)
        return inner_score * float(fitted.kneighbors(X, 1)[0].min() > 0)

    search = SearchCV(KNeighborsClassifier(), {}, cv=3, scoring=score_leak_free)
    options = {"X": groups[:, None], "y": y, "scoring": score_leak_free, "groups": groups}
    outer = StratifiedGroupKFold(3)
    assert cross_val_score(search, cv=outer, params={"groups": groups}, **options).min() == 1
    assert cross_val_score(search, cv=outer, **options).max() == 0
