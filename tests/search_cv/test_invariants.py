"""The invariants that hold for every search."""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from hpopt import ELMClassifier, GeneticAlgorithm, HpoptError, Integer, Log2, SearchCV
from hpopt.evaluation.worker import Worker
from hpopt.sweeps.svm import SVMSweep
from support.faulty_estimators import ConstantSVC, FaultyClassifier, Spy, ThreadCounter

X, y = load_wine(return_X_y=True)
SVM = make_pipeline(MinMaxScaler(), SVC()), {"svc__C": Log2(-5, 16), "svc__gamma": Log2(-15, 3)}
SEARCHES = {
    "svm": SVM,
    "elm": (
        make_pipeline(MinMaxScaler(), ELMClassifier()),
        {"elmclassifier__n_hidden": Integer(2, 60)},
    ),
    "unseeded trees": (ExtraTreesClassifier(2), {"min_samples_leaf": Integer(1, 40)}),
}


def fit_trials(search):
    return [(t.params, t.score, t.folds["test_score"]) for t in search.fit(X, y).history_.trials]


@pytest.mark.parametrize("tuner", ["grid", "ga", "pso"])
@pytest.mark.parametrize("name", SEARCHES)
def test_trials_do_not_depend_on_worker_count(name, tuner):
    search = SearchCV(*SEARCHES[name], tuner=tuner, max_evals=20, cv=3, random_state=1)
    expected = fit_trials(search)
    np.random.rand(7)
    assert fit_trials(search.set_params(n_jobs=2)) == expected


def test_trials_do_not_depend_on_memory_limit():
    search = SearchCV(*SVM, max_evals=60, random_state=0)
    assert fit_trials(search) == fit_trials(search.set_params(memory="64MiB", n_jobs=2))


@pytest.mark.parametrize("name", ["svm", "elm"])
def test_fast_path_is_selected_automatically(name, monkeypatch):
    monkeypatch.delattr(Worker, "_fit_estimator")
    assert SearchCV(*SEARCHES[name], max_evals=9, random_state=0).fit(X, y).best_score_ > 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [ConstantSVC(), SVC(max_iter=2), SVC(kernel=lambda a, b: a @ b.T)]
)
def test_unsupported_estimator_uses_its_own_fit(estimator):
    pipeline = Pipeline([("scale", MinMaxScaler()), ("svm", estimator)])
    search = SearchCV(pipeline, {"svm__C": [1.0]}).fit(X, y)
    assert search.best_score_ == cross_val_score(pipeline, X, y).mean()


@pytest.mark.parametrize("final_step", [SVC(), FaultyClassifier()])
def test_preprocessing_is_fitted_once_per_fold_on_training_samples(final_step, monkeypatch):
    monkeypatch.setattr(Spy, "fitted_on", [])
    X_with_index, cv = np.c_[np.arange(len(X)), X], KFold(3, shuffle=True, random_state=0)
    pipeline = Pipeline([("spy", Spy()), ("scale", MinMaxScaler()), ("last", final_step)])
    grid = {"scale__clip": [False, True], "last": [final_step, clone(final_step)]}
    SearchCV(pipeline, grid, cv=cv, refit=False).fit(X_with_index, y)
    assert sorted(map(sorted, Spy.fitted_on)) == sorted(list(train) for train, _ in cv.split(X))


def test_search_cv_has_no_side_effects(tmp_path):
    program = """
import logging, random, numpy as np
from sklearn.datasets import load_iris
from sklearn.svm import SVC
logging.root.addHandler(logging.NullHandler())
def state():
    root = logging.root
    return random.getstate(), str(np.random.get_state()), root.handlers[:], root.level
before = state()
import hpopt
space = {"C": hpopt.Log2(-5, 5), "kernel": ["rbf", "sigmoid"]}
for tuner in "grid", "ga", "pso", "random", "auto":
    hpopt.SearchCV(SVC(), space, tuner=tuner, max_evals=25).fit(*load_iris(return_X_y=True))
assert state() == before
"""
    process = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_search_cv_does_not_mutate_arguments():
    estimator, tuner, data = clone(SVM[0]), GeneticAlgorithm(population=7), X.copy()
    estimator.set_params(minmaxscaler__copy=False)
    before = repr(estimator), dict(vars(tuner)), random.getstate()
    search = SearchCV(estimator, SVM[1], tuner=tuner, max_evals=17, refit=False).fit(data, y)
    assert len(search.history_.trials) == 17
    assert (repr(estimator), vars(tuner), random.getstate()) == before
    assert not hasattr(estimator[0], "scale_")
    np.testing.assert_array_equal(data, X)


def test_max_seconds_ends_batch_early():
    search = SearchCV(
        FaultyClassifier("slow"), {"marker": list(range(1000))}, cv=2, max_seconds=0.01
    )
    assert len(search.fit(X, y).history_.trials) == 1
    assert "seconds" in search.history_.stop_reason


@pytest.mark.parametrize("n_jobs", [1, -1])
def test_workers_use_one_native_thread(n_jobs):
    assert SearchCV(ThreadCounter(), {}, n_jobs=n_jobs).fit(X, y).best_score_ == 1


class Interrupted(BaseException):
    pass


@pytest.mark.parametrize("tuner", ["grid", "random", "ga", "pso", "zoom", "tpe", "gp"])
def test_stored_search_resumes_to_same_trials(tuner, tmp_path, monkeypatch):
    search = SearchCV(*SVM, tuner=tuner, max_evals=40, cv=2, random_state=0)
    original_run_job, fits, max_fits = Worker.run_job, [], [np.inf]

    def run_counted_job(worker, job):
        if len(fits) >= max_fits[0]:
            time.sleep(0.05)
            raise Interrupted
        fits.extend(job.candidates)
        return original_run_job(worker, job)

    monkeypatch.setattr(Worker, "run_job", run_counted_job)
    expected = fit_trials(search)
    fits[:], max_fits[0] = [], 55
    with pytest.raises(Interrupted):
        search.set_params(store=tmp_path).fit(X, y)
    fits[:], max_fits[0] = [], np.inf
    assert fit_trials(search) == expected
    assert 0 < len(fits) < 2 * len(expected)
    max_fits[0] = 0
    assert fit_trials(search) == expected


def test_store_rejects_changed_inputs(tmp_path):
    search = SearchCV(SVC(), {"C": [1, 2]}, store=tmp_path).fit(X, y)
    with pytest.raises(HpoptError, match=r"configuration differs(.|\n)*data"):
        search.fit(X + 1, y)
    with pytest.raises(HpoptError, match=r"estimator.*gamma"):
        search.set_params(estimator__gamma=3).fit(X, y)


@pytest.mark.parametrize("make_rng", [np.random.default_rng, np.random.RandomState])
def test_search_cv_does_not_advance_random_state(make_rng):
    rng = make_rng(0)
    SearchCV(SVC(), {"C": [1]}, random_state=rng).fit(X, y)
    assert rng.random() == make_rng(0).random()


def test_store_accepts_fitted_space_as_param_grid(tmp_path):
    search = SearchCV(*SVM, max_evals=5, cv=2, store=tmp_path)
    expected = fit_trials(search)
    assert fit_trials(search.set_params(param_grid=search.space_)) == expected


def test_store_rejects_edited_scorer_and_accepts_unchanged_lambda(tmp_path):
    search = SearchCV(SVC(), {"C": [1, 2]}, scoring=lambda m, X, y: m.score(X, y), store=tmp_path)
    expected = search.fit(X, y).history_.trials
    search.set_params(scoring=lambda m, X, y: m.score(X, y))
    assert search.fit(X, y).history_.trials == expected
    with pytest.raises(HpoptError, match="scoring"):
        search.set_params(scoring=lambda m, X, y: -m.score(X, y)).fit(X, y)


def test_unseeded_ensemble_members_get_independent_seeds():
    ensemble = VotingClassifier([(f"tree{i}", ExtraTreeClassifier()) for i in range(15)])
    search = SearchCV(ensemble, {"voting": ["soft"]}, scoring="roc_auc_ovr", random_state=0)
    members = search.fit(X, y).best_estimator_.estimators_
    assert len({member.random_state for member in members}) == 15
    assert search.best_score_ > 0.99


def test_refitted_pipeline_has_seeds_that_were_scored():
    union = make_union(RBFSampler(n_components=2), RBFSampler(n_components=2))
    pipeline = make_pipeline(MinMaxScaler(), union, RBFSampler(), ExtraTreesClassifier(2))
    search = SearchCV(pipeline, {"extratreesclassifier__max_depth": [3]}, random_state=0).fit(X, y)
    params = search.best_estimator_.get_params()
    assert len({value for name, value in params.items() if name.endswith("random_state")}) == 4
    assert search.best_score_ == cross_val_score(search.best_estimator_, X, y).mean()


def test_estimator_may_start_processes():
    search = SearchCV(FaultyClassifier("subprocess"), {}, cv=2, n_jobs=2, refit=False).fit(X, y)
    assert search.history_.trials[0].error is None


def get_thread_counts():
    return [library["num_threads"] for library in threadpool_info()]


def test_thread_limits_hold_in_sweeps_and_are_released(monkeypatch):
    original_fit, observed = SVMSweep.fit, []

    def fit_and_record(*args):
        observed.extend(get_thread_counts())
        return original_fit(*args)

    def limit_in_other_thread():
        with threadpool_limits(2):
            return get_thread_counts()

    search = SearchCV(SVC(), {"C": [1]}, cv=2, n_jobs=2).fit(X, y)
    monkeypatch.setattr(SVMSweep, "fit", fit_and_record)
    with threadpool_limits(3):
        search.fit(X, y)
        assert set(get_thread_counts()) == {3}
    assert set(observed) == {1}
    search.fit(X, y)
    with ThreadPoolExecutor(1) as threads:
        assert set(threads.submit(limit_in_other_thread).result()) == {2}
