from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from hpopt.metrics.scorers import compute_score
from hpopt.report import inference
from hpopt.report.comparison import build_comparisons
from hpopt.report.statistics import SIGNIFICANCE_LEVEL
from hpopt.store.records import DataRecord, HeldOutResult, RunRecord, SplitRecord, Variant
from support.run_records import (
    ELM,
    SVM,
    make_probabilistic_run,
    make_regression_run,
    make_run,
    make_search,
    replace_data,
    replace_heldout_results,
)

PROTOCOL_CASES = [
    ("outer folds", "accuracy"),
    ("random splits", "accuracy"),
    ("test set", "accuracy"),
    ("test set", "f1_macro"),
]


def simulate_comparison(rng, protocol, scoring, advantage=0.0):
    """Compare two nearest-mean classifiers, each with its own three informative features."""
    y = rng.permutation(200) % 2
    signals = {"a": 0.5 + advantage, "b": 0.5}
    features = {name: rng.normal(size=(200, 3)) + signals[name] * y[:, None] for name in signals}
    test_sets = {
        "outer folds": np.array_split(rng.permutation(200), 5),
        "random splits": [rng.permutation(200)[:40] for _ in range(12)],
        "test set": [np.arange(100, 200)] * 4,
    }[protocol]
    splits = []
    searches = []
    for number, test in enumerate(test_sets):
        splits.append(SplitRecord("d", number, 0, 200 - len(test), test.tolist(), number == 0))
        for name, X in features.items():
            train = np.setdiff1d(np.arange(200), test)
            train = rng.choice(train, len(train))  # a bootstrap sample, as the model's randomness
            means = np.array([X[train][y[train] == label].mean(axis=0) for label in (0, 1)])
            y_pred = ((X[test, None] - means) ** 2).sum(-1).argmin(-1)
            heldout = HeldOutResult(compute_score(scoring, y[test], y_pred), y_pred.tolist(), 0)
            searches.append(make_search(splits[-1], Variant(name), Variant("t"), [], heldout))
    data = DataRecord("d", "", protocol, ["0", "1"], y.tolist(), [], [])
    models = [Variant("a"), Variant("b")]
    run = RunRecord("", "", scoring, {}, 0, models, [Variant("t")], [data], splits, searches)
    return build_comparisons(replace(run, chosen={"d": ("a", "t")}))[0]


def replace_heldout_scores(run, scores):
    searches = [
        replace(search, heldout=search.heldout and replace(search.heldout, score=score))
        for search, score in zip(run.searches, scores, strict=True)
    ]
    return replace(run, searches=searches)


def compute_chosen_interval(run):
    (comparison,) = build_comparisons(run)
    return inference.compute_interval(comparison, comparison.chosen)


@pytest.mark.parametrize(("protocol", "scoring"), PROTOCOL_CASES)
def test_compute_differences_controls_false_positive_rate(protocol, scoring):
    rng = np.random.default_rng(0)
    run_count = 300
    significant_count = uncorrected_count = 0
    for _ in range(run_count):
        comparison = simulate_comparison(rng, protocol, scoring)
        significant_count += inference.compute_differences(comparison)[0].is_significant
        differences = np.subtract(*(list(r.scores.values()) for r in comparison.results))
        standard_error = differences.std(ddof=1) / len(differences) ** 0.5
        critical_value = stats.t.isf(0.025, len(differences) - 1)
        uncorrected_count += abs(differences.mean()) > critical_value * standard_error
    max_count = stats.binom.ppf(0.99, run_count, SIGNIFICANCE_LEVEL)
    assert significant_count <= max_count
    if protocol != "outer folds":
        assert uncorrected_count > max_count, "the simulation must defeat an uncorrected t-test"


@pytest.mark.parametrize(("protocol", "scoring"), PROTOCOL_CASES)
def test_compute_differences_detects_better_model(protocol, scoring):
    rng = np.random.default_rng(0)
    comparisons = [simulate_comparison(rng, protocol, scoring, advantage=1.0) for _ in range(20)]
    differences = [inference.compute_differences(comparison)[0] for comparison in comparisons]
    assert sum(difference.is_significant for difference in differences) >= 15


def test_compute_differences_of_one_row_in_each_of_two_folds_is_not_significant():
    run = make_run([SVM, ELM], ["grid"], n_samples=200, n_splits=2)
    (comparison,) = build_comparisons(replace_heldout_scores(run, [0.76, 0.75] * 3))
    difference = inference.compute_differences(comparison)[0]
    assert abs(difference.mean_difference) == pytest.approx(0.01)
    assert not difference.is_significant


def test_compute_interval_does_not_narrow_with_repeats_on_one_test_set():
    low, high = compute_chosen_interval(make_run([SVM], ["grid"], "test set", n_splits=40))
    expected = stats.binomtest(120, 150).proportion_ci(method="wilson")
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.1)


def test_compute_interval_of_perfect_accuracy_contains_wilson_interval():
    low, high = compute_chosen_interval(make_run([SVM], ["grid"], get_accuracy=lambda *_: 1.0))
    assert 0.95 < low <= stats.binomtest(300, 300).proportion_ci(method="wilson").low
    assert high == 1


def test_compute_interval_of_small_loss_has_no_floor():
    losses = -1e-4 + 7e-6 * np.array([-1.2, -0.6, 0, 0.6, 1.2, 0])
    run = replace_heldout_scores(make_run([SVM], ["grid"]), losses)
    half_width = 2.776445 * losses[:5].std(ddof=1) * np.sqrt(1 / 5 + 60 / 240)
    interval = compute_chosen_interval(replace(run, scoring="neg_log_loss"))
    assert interval == pytest.approx((-1e-4 - half_width, -1e-4 + half_width))


def make_grouped_run(rng, group_count, group_size):
    """Make a test set on which two equally accurate models are right or wrong on whole groups."""
    n_samples = 2 * group_count * group_size
    run = make_run(
        [SVM, ELM], ["grid"], "test set", "ab", n_samples=n_samples, n_splits=1, n_trials=1
    )

    def make_result(_, rows):
        is_correct = np.repeat(rng.random(group_count) < 0.7, group_size)
        y_pred = np.where(is_correct, np.array(rows) % 2, 1 - np.array(rows) % 2)
        return HeldOutResult(is_correct.mean(), y_pred.tolist(), 0)

    run = replace_heldout_results(replace(run, baselines=[]), make_result)
    return replace_data(run, groups=(np.arange(n_samples) // group_size).tolist())


def test_interval_and_test_keep_their_level_with_dependent_groups():
    rng = np.random.default_rng(0)
    runs = [make_grouped_run(rng, 30, 8) for _ in range(200)]

    def count_errors(runs):
        intervals = map(compute_chosen_interval, runs)
        tests = (inference.compute_differences(build_comparisons(run)[0])[0] for run in runs)
        return sum(not low <= 0.7 <= high for low, high in intervals), sum(
            t.is_significant for t in tests
        )

    max_count = stats.binom.ppf(0.99, len(runs), SIGNIFICANCE_LEVEL)
    assert max(count_errors(runs)) <= max_count
    assert min(count_errors([replace_data(run, groups=None) for run in runs])) > 3 * max_count


def test_compute_interval_of_perfect_accuracy_counts_groups():
    run = make_run([SVM], ["grid"], "test set", n_splits=1, get_accuracy=lambda *_: 1.0)
    low, _ = compute_chosen_interval(replace_data(run, groups=(np.arange(300) // 15).tolist()))
    assert low == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson").low)


@pytest.mark.parametrize("protocol", ["outer folds", "test set"])
@pytest.mark.parametrize(
    ("scoring", "true_score"), [("r2", 0.75), ("neg_root_mean_squared_error", -0.5e-4)]
)
def test_compute_interval_covers_true_regression_score(protocol, scoring, true_score):
    options = {"models": [SVM], "tuners": ["grid"], "protocol": protocol, "n_trials": 1}
    n_splits = 1 if protocol == "test set" else 5
    runs = (
        make_regression_run(scoring, 1e-4, seed, n_splits=n_splits, **options)
        for seed in range(100)
    )
    low, high = np.array([compute_chosen_interval(run) for run in runs]).T
    miss_count = np.sum((low > true_score) | (high < true_score))
    assert miss_count <= stats.binom.ppf(0.99, 100, SIGNIFICANCE_LEVEL)
    assert np.median(high - low) < 0.4 * abs(true_score)


def test_compute_differences_on_test_set_compares_auc_and_not_accuracy():
    run = make_probabilistic_run(
        "roc_auc", tuners=["ga"], protocol="test set", classes="ab", n_splits=1
    )
    svm, elm = run.searches
    elm = replace(elm, heldout=replace(elm.heldout, predicted=svm.heldout.predicted))
    (comparison,) = build_comparisons(replace(run, searches=[svm, elm]))
    y_true = run.data[0].class_indices[150:]
    svm_auc, elm_auc = (
        roc_auc_score(y_true, np.array(search.heldout.probabilities)[:, 1]) for search in (svm, elm)
    )
    difference = inference.compute_differences(comparison)[0]
    assert difference.mean_difference == pytest.approx(svm_auc - elm_auc)
    assert difference.is_significant


def test_compute_differences_is_empty_without_stored_decision_values():
    (comparison,) = build_comparisons(replace(make_run(protocol="test set"), scoring="roc_auc_ovr"))
    assert inference.compute_differences(comparison) == []
    assert inference.compute_interval(comparison, comparison.chosen) is None


def test_compute_differences_tests_each_tuner_against_reference_with_same_model():
    (comparison,) = build_comparisons(replace(make_run(), reference="ga"))
    assert [(pair.first, pair.second) for pair in inference.compute_differences(comparison)] == [
        ("svm / ga", "svm / grid"),
        ("svm / ga", "svm / pso"),
        ("elm / ga", "elm / grid"),
        ("elm / ga", "elm / pso"),
        ("svm / grid", "untuned svm"),
        ("svm / grid", "untuned elm"),
        ("svm / grid", "the majority class"),
    ]
