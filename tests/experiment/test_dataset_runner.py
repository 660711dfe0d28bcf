import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from hpopt import load_dataset, load_model
from hpopt.experiment import model_fitter
from hpopt.store.runs import load_run
from support.experiments import RUN_DIRECTORY, SMALL_EXPERIMENT, read_summary, run_yaml, write_table

pytestmark = pytest.mark.usefixtures("working_directory")


def test_nested_scores_equal_grid_search_cv(searched_problems):
    run_yaml(
        "data: rows.csv\nmodels: {svm: {C: [0.1, 1, 30], tol: 1e-8}}\nscoring: f1\npositive: no"
    )
    data = load_dataset("rows.csv")
    y = data.y == "no"
    run = load_run(RUN_DIRECTORY)
    assert len(run.searches) == 6
    for search, split, problem in zip(run.searches, run.splits, searched_problems, strict=True):
        pipeline = make_pipeline(MinMaxScaler((-1, 1)), SVC(tol=1e-8))
        reference = GridSearchCV(pipeline, {"svc__C": [0.1, 1, 30]}, cv=problem.folds, scoring="f1")
        assert search.tuning_score == pytest.approx(reference.fit(data.X, y).best_score_)
        if test := split.test_indices:
            train = np.setdiff1d(np.arange(len(y)), test)
            pipeline.set_params(**reference.best_params_).fit(data.X[train], y[train])
            expected = f1_score(y[test], pipeline.predict(data.X[test]))
            assert search.heldout.score == pytest.approx(expected)


def test_heldout_score_is_unbiased_on_random_labels():
    rng = np.random.default_rng(0)
    paths = [
        write_table(f"noise{index}.csv", rng.normal(size=(60, 5)), ["a", "b"] * 30)
        for index in range(8)
    ]
    run_yaml(f"data: {paths}\nmodels: svm\ntuners: grid")
    results = read_summary()["results"]
    assert np.mean([result["heldout_score"] for result in results]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([result["mean_tuning_score"] for result in results]) > 0.57


@pytest.mark.parametrize("protocol", ["outer_folds: 3", "train_size: 0.7, repeats: 3"])
def test_tuners_share_folds_that_keep_groups_and_duplicates_whole(protocol, searched_problems):
    X, y = make_classification(60, 4, random_state=0)
    X[50:], y[50:] = X[:10], y[:10]
    family = np.r_[np.arange(10), np.arange(40) // 4 + 10, np.arange(10) + 20]
    write_table("rows.csv", X, y, family=[f"f{index}" for index in family])
    run_yaml(
        "data: {train: rows.csv, groups: family}\ntuners: [ga, pso]\nbudget: {evaluations: 4}\n"
        f"models: svm\nvalidation: {{folds: 3, {protocol}}}"
    )
    groups = np.r_[family[:50], family[:10]]
    splits = load_run(RUN_DIRECTORY).splits
    assert len(splits) == 4
    for split, ga, pso in zip(splits, searched_problems[::2], searched_problems[1::2], strict=True):
        np.testing.assert_equal(ga.folds, pso.folds)
        for fold in ga.folds:
            group_sets = [set(groups[indices]) for indices in (*fold, split.test_indices)]
            assert sum(map(len, group_sets)) == len(set(groups))


def test_stored_trials_have_fold_scores():
    run_yaml(SMALL_EXPERIMENT)
    trials = load_run(RUN_DIRECTORY).searches[0].trials
    assert [len(trial.folds["test_score"]) for trial in trials] == [2] * 6
    assert [np.mean(trial.folds["test_score"]) for trial in trials] == [t.score for t in trials]


def test_importances_and_saved_model_reuse_heldout_fit(monkeypatch):
    monkeypatch.delattr(model_fitter, "fit_pipeline")
    run_yaml("data: {train: rows.csv, test: rows.csv}\nmodels: svm\nbudget: {evaluations: 4}")
    run = load_run(RUN_DIRECTORY)
    assert len(run.importances[0].by_feature) == 5
    predicted = np.array(run.data[0].classes)[run.searches[0].heldout.predicted]
    assert np.array_equal(load_model(RUN_DIRECTORY).predict(load_dataset("rows.csv").X), predicted)
