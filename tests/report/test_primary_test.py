"""The test of the chosen result against the constant prediction, on simulated runs."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hpopt.experiment.selection import mark_chosen_results
from hpopt.report import inference
from hpopt.report.comparison import build_comparisons
from hpopt.store.records import (
    BaselineRecord,
    DataRecord,
    HeldOutResult,
    RunRecord,
    SplitRecord,
    Variant,
)
from hpopt.trials import Trial
from support.run_records import make_run, make_search, replace_data

N_SAMPLES = 200


def predict_nearest_mean(X, y, train, test):
    means = np.array([X[train][y[train] == label].mean(axis=0) for label in (0, 1)])
    return ((X[test, None] - means) ** 2).sum(-1).argmin(-1)


def make_stratified_folds(rng, groups, fold_count=5):
    """Assign whole groups to folds. Even groups have class 0, and odd groups class 1."""
    fold_by_group = rng.permuted((np.arange(groups.max() + 1) // 2).reshape(-1, 2), axis=0).ravel()
    return [np.flatnonzero(fold_by_group[groups] % fold_count == k) for k in range(fold_count)]


def simulate_run(
    rng, signal=0.0, model_count=1, group_size=1, repeat_count=1, predict=predict_nearest_mean
):
    """Cross-validate models that each have their own 10 features, and select one as a run does."""
    groups = np.arange(N_SAMPLES) // group_size
    y = groups % 2
    rows = np.arange(N_SAMPLES)
    tests = [test for _ in range(repeat_count) for test in make_stratified_folds(rng, groups)]
    splits = [
        SplitRecord("d", number, number // 5, N_SAMPLES - len(test), test.tolist(), False)
        for number, test in enumerate(tests)
    ]
    final_split = SplitRecord("d", len(splits), 0, N_SAMPLES, [], True)
    inner_tests = make_stratified_folds(rng, groups)
    models, tuner = [Variant(str(index)) for index in range(model_count)], Variant("t")

    def evaluate_model(X, test):
        y_pred = predict(X, y, np.delete(rows, test), test)
        return HeldOutResult(np.mean(y_pred == y[test]), y_pred.tolist(), 0)

    searches = []
    for model in models:
        X = rng.normal(size=(N_SAMPLES, 10))[groups] + signal * y[:, None]
        for split, test in zip(splits, tests, strict=True):
            searches.append(make_search(split, model, tuner, [], evaluate_model(X, test)))
        trial = Trial({}, np.mean([evaluate_model(X, test).score for test in inner_tests]))
        searches.append(make_search(final_split, model, tuner, [trial], None))
    baselines = [
        BaselineRecord("d", number, None, HeldOutResult(np.mean(y[test] == 0), [0] * len(test), 0))
        for number, test in enumerate(tests)
    ]
    data = DataRecord(
        "d", "", "outer folds", ["0", "1"], y.tolist(), [], [], groups=groups.tolist()
    )
    splits.append(final_split)
    run = RunRecord("", "", "accuracy", {}, 0, models, [tuner], [data], splits, searches, baselines)
    return mark_chosen_results(run)


def compute_primary_difference(run):
    return inference.compute_differences(build_comparisons(run)[0])[-1]


def count_significant_gains(runs):
    differences = map(compute_primary_difference, runs)
    return sum(d.is_significant and d.mean_difference > 0 for d in differences)


@pytest.mark.parametrize("options", [{}, {"group_size": 4}])
def test_primary_test_controls_false_positive_rate_without_signal(options):
    rng = np.random.default_rng(0)
    runs = [simulate_run(rng, **options) for _ in range(150)]
    assert count_significant_gains(runs) <= stats.binom.ppf(0.99, len(runs), 0.025)


def test_primary_test_has_more_power_than_test_over_folds():
    rng = np.random.default_rng(0)
    runs = [simulate_run(rng, signal=0.25) for _ in range(60)]
    time_ordered_runs = [replace_data(run, time_order="periods") for run in runs]
    assert count_significant_gains(runs) > count_significant_gains(time_ordered_runs) + 5


def test_primary_test_uses_stratified_variance_and_bonferroni_factor():
    run = make_run(get_accuracy=lambda *_: 0.45)
    y = np.array(run.data[0].class_indices)
    searches = [s for s in run.searches if (s.model, s.tuner) == ("svm", "grid") and s.heldout]
    targets = y[[split.test_indices for split in run.splits[:5]]]
    is_correct = targets == [search.heldout.predicted for search in searches]
    squared_sum = sum(
        correct[stratum].var() * stratum.sum()
        for correct, is_majority in zip(is_correct, targets == 0, strict=True)
        for stratum in (is_majority, ~is_majority)
    )
    variance = squared_sum / (300 - 10) / 60 * (1 / 5 + 60 / 240)
    p_value = 2 * stats.t.sf(abs(is_correct.mean() - 1 / 3) / variance**0.5, 300 - 10)
    assert p_value < 0.1
    assert compute_primary_difference(run).p_value == pytest.approx(6 * p_value)


def test_primary_test_on_test_set_is_not_adjusted_for_other_results():
    run = make_run(protocol="test set", n_splits=1, get_accuracy=lambda *_: 0.45)
    alone = replace(run, searches=run.searches[:1], baselines=run.baselines[-1:])
    assert 0 < compute_primary_difference(run).p_value == compute_primary_difference(alone).p_value
