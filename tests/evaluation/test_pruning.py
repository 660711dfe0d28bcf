"""Racing and halving skip work without changing what a completed trial means."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from hpopt import HpoptError, Integer, Log2, SearchCV, TrialState
from hpopt.evaluation.executor import LocalExecutor
from hpopt.evaluation.pruning_rules import (
    RACING_Z_SCORE,
    compute_racing_offset,
    compute_racing_threshold,
    select_promoted,
)
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.subsampling import select_subsample
from hpopt.store.trial_storage import TrialStorage

X, y = make_classification(500, 8, n_informative=5, n_classes=3, flip_y=0.05, random_state=0)
SEARCHES = {
    "tree": (DecisionTreeClassifier(random_state=0), {"min_samples_leaf": Integer(1, 150)}),
    "svm": (SVC(tol=1e-7), {"C": Log2(-5, 7), "gamma": Log2(-11, 3)}),
}
parametrize_searches = pytest.mark.parametrize(
    ("name", "pruner"), [("tree", "racing"), ("tree", "halving"), ("svm", "halving")]
)


def make_search(name, pruner, **options):
    options = {"tuner": "zoom", "max_evals": 30, "random_state": 0} | options
    return SearchCV(*SEARCHES[name], pruner=pruner, **options)


def get_outcomes(search):
    return [(t.params, t.state, t.pruned_score or t.score) for t in search.history_.trials]


@parametrize_searches
def test_pruned_trials_are_marked_and_never_win(name, pruner):
    search = make_search(name, pruner).fit(X, y)
    results, is_pruned = search.cv_results_, search.cv_results_["pruned"]
    assert is_pruned.tolist() == [t.state is TrialState.PRUNED for t in search.history_.trials]
    assert is_pruned.sum() >= 10
    assert np.isnan(results["split4_test_score"]).tolist() == is_pruned.tolist()
    assert not is_pruned[results["mean_test_score"].argmax()]
    assert results["rank_test_score"][is_pruned].min() > 1
    expected = cross_val_score(clone(search.best_estimator_), X, y).mean()
    assert search.best_score_ == pytest.approx(expected)
    assert search.best_score_ > make_search(name, None).fit(X, y).best_score_ - 0.03


@parametrize_searches
def test_pruning_does_not_depend_on_workers_or_resume(name, pruner, tmp_path, monkeypatch):
    expected = get_outcomes(make_search(name, pruner).fit(X, y))
    original_save = TrialStorage.save_trials

    def save_and_interrupt(storage, trials):
        original_save(storage, trials)
        raise KeyboardInterrupt

    search = make_search(name, pruner, store=tmp_path, n_jobs=2)
    with monkeypatch.context() as patch:
        patch.setattr(TrialStorage, "save_trials", save_and_interrupt)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                search.fit(X, y)
    assert get_outcomes(search.fit(X, y)) == expected
    with pytest.raises(HpoptError, match="pruner"):
        search.set_params(pruner=None).fit(X, y)


@pytest.mark.parametrize(
    ("options", "is_pruned"),
    [
        ({}, True),
        ({"tuner": "ga"}, False),
        ({"tuner": "ga", "pruner": "racing"}, True),
        ({"param_grid": {"min_samples_leaf": [1, 5, 100, 150]}}, False),
        ({"scoring": ["accuracy", "f1_macro"], "refit": "accuracy"}, False),
        ({"estimator": SVC(), "param_grid": SEARCHES["svm"][1]}, False),
    ],
)
def test_auto_pruner_applies_to_default_tuner_on_ranges(options, is_pruned):
    search = SearchCV(*SEARCHES["tree"], max_evals=15, random_state=0).set_params(**options)
    assert ("pruned" in search.fit(X, y).cv_results_) == is_pruned


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("pruner", ["racing", "halving"])
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_failed_candidates_are_failed_and_not_pruned(pruner, error_score):
    search = SearchCV(SVC(), {"C": [-1, 1, -2]}, pruner=pruner, error_score=error_score).fit(X, y)
    assert [trial.state for trial in search.history_.trials] == ["failed", "complete", "failed"]
    with pytest.raises(HpoptError, match="All 2 trials failed"):
        search.set_params(param_grid={"C": [-1, -2]}).fit(X, y)


@pytest.mark.parametrize("seed", range(5))
def test_subsamples_are_nested_stratified_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(400, size=2000)
    labels = np.digitize(groups, [3, 100])
    small, large = (select_subsample(np.arange(2000), f, labels, groups, seed) for f in (0.1, 0.4))
    assert set(small) < set(large)
    assert np.isin(groups, groups[small]).sum() == len(small)
    assert np.bincount(labels[small]).min() > 0
    np.testing.assert_allclose(np.bincount(labels[large]), 0.4 * np.bincount(labels), atol=15)


def test_select_promoted_keeps_neighbors_of_leader():
    scores = np.array([0.8, 0.7, 0.1, 0.9, 0.2, 0.3])
    is_promoted = select_promoted(scores, np.arange(6.0)[:, None], 2, 1, None)
    assert np.flatnonzero(is_promoted).tolist() == [0, 2, 3, 4]


def test_failure_on_subsample_is_not_raised():
    grid = {"n_neighbors": [300]}  # more than a subsample has
    search = SearchCV(KNeighborsClassifier(), grid, pruner="halving", error_score="raise")
    expected = cross_val_score(KNeighborsClassifier(300), X, y).mean()
    assert search.fit(X, y).best_score_ == pytest.approx(expected)


def test_auto_pruner_skips_scorer_that_returns_several_metrics():
    def compute_scores(estimator, X, y):
        return {"accuracy": estimator.score(X, y), "leaves": estimator.get_n_leaves()}

    options = {"tuner": "gp", "max_evals": 12, "scoring": compute_scores, "refit": "accuracy"}
    search = make_search("tree", "auto", **options).fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_leaves"]).all()


def test_max_seconds_stops_first_racing_rung():
    scored_estimators = []

    def compute_score(estimator, X, y):
        scored_estimators.append(estimator)
        return estimator.score(X, y)

    options = {"tuner": "random", "max_seconds": 1e-9, "scoring": compute_score}
    search = make_search("tree", "racing", **options).fit(X, y)
    assert len(scored_estimators) == search.n_splits_
    assert search.best_score_ == pytest.approx(cross_val_score(search.best_estimator_, X, y).mean())


def test_max_seconds_stops_halving_after_smallest_subsample():
    X_large, y_large = make_classification(10_500, 4, random_state=0)
    tree_count_by_size = Counter()

    def compute_score(estimator, X, y):
        tree_count_by_size[estimator.tree_.n_node_samples[0]] += 1
        return estimator.score(X, y)

    options = {"max_evals": 9, "max_seconds": 1e-9, "scoring": compute_score}
    search = make_search("tree", "halving", **options).fit(X_large, y_large)
    assert tree_count_by_size.pop(8400) == search.n_splits_
    assert max(tree_count_by_size) < 600


class FoldDependentTree(DecisionTreeClassifier):
    """Fails on the last fold if its leaves are large, which racing would have pruned."""

    def fit(self, X_train, y_train):
        if self.min_samples_leaf > 120 and not (X_train == X[-1]).all(axis=1).any():
            raise ValueError("the last fold")
        return super().fit(X_train, y_train)


@pytest.mark.parametrize("worker_count", [4, 64])
def test_idle_workers_evaluate_later_folds_without_changing_trials(worker_count, monkeypatch):
    original_submit = LocalExecutor.submit_job
    jobs = []

    def record_job(executor, job):
        jobs.append(job)
        return original_submit(executor, job)

    def run_search():
        jobs.clear()
        search = make_search("tree", "racing", tuner="gp").set_params(estimator=FoldDependentTree())
        trials = search.fit(X, y).history_.trials
        return [(t.params, t.state, t.pruned_score, t.error, t.folds["test_score"]) for t in trials]

    def create_executor(resources, problem):
        executor = LocalExecutor(problem, 1, 2**30, isolate=False, keep_native_threads=True)
        executor.concurrency = worker_count
        return executor

    monkeypatch.setattr(LocalExecutor, "submit_job", record_job)
    expected = run_search()
    serial_job_count = len(jobs)
    monkeypatch.setattr(Resources, "create_executor", create_executor)
    np.testing.assert_equal(run_search(), expected)
    assert len(jobs) > serial_job_count


@pytest.mark.parametrize("fold_count", [1, 3])
def test_racing_threshold_has_normal_false_pruning_rate(fold_count):
    rng = np.random.default_rng(0)
    fold_effects = rng.normal(size=5)
    completed = fold_effects + rng.normal(0, 0.5, (300, 5))
    candidates = fold_effects + rng.normal(0, 0.5, (20_000, 5))
    # Each candidate ties with the incumbent on all folds.
    candidates += completed.mean(axis=1).max() - candidates.mean(axis=1, keepdims=True)
    offset = compute_racing_offset(completed, fold_count)
    estimates = candidates[:, :fold_count].mean(axis=1) - offset
    rate = np.mean(estimates < compute_racing_threshold(completed, fold_count))
    assert rate == pytest.approx(norm.sf(RACING_Z_SCORE), abs=0.04)


def test_auto_pruner_applies_to_svm_with_many_classes():
    labels = np.arange(300) % 60
    features = labels[:, None] + np.random.default_rng(0).normal(0, 0.2, (300, 2))
    search = make_search("svm", "auto", tuner="auto", max_evals=12).fit(features, labels)
    assert search.cv_results_["pruned"].any()
