from dataclasses import replace

import pytest
from scipy import stats

from hpopt.report.comparison import build_comparisons
from hpopt.report.ranking import rank_methods
from support.run_records import SVM, make_run


def test_rank_methods_applies_friedman_then_wilcoxon():
    accuracies = {"grid": 0.9, "ga": 0.7, "pso": 0.5}
    run = make_run(
        [SVM], accuracies, data_names="abcdefgh", get_accuracy=lambda _, t: accuracies[t.name]
    )
    ranking = rank_methods(build_comparisons(run))
    assert ranking.mean_ranks == {"svm / grid": 1, "svm / ga": 2, "svm / pso": 3}
    assert ranking.friedman_p_value == pytest.approx(stats.chi2.sf(16, 2))
    assert [pair.p_value for pair in ranking.differences] == pytest.approx([3 * 2 / 2**8] * 3)


def test_rank_methods_skips_pairs_if_friedman_is_not_significant():
    run = make_run([SVM], data_names="abc", get_accuracy=lambda *_: 1.0)
    ranking = rank_methods(build_comparisons(run))
    assert (ranking.friedman_p_value, ranking.differences) == (1, [])


def test_rank_methods_tests_only_pairs_with_reference():
    accuracies = {"grid": 0.9, "ga": 0.7, "pso": 0.5}
    run = make_run(
        [SVM], accuracies, data_names="abcdefg", get_accuracy=lambda _, t: accuracies[t.name]
    )
    ranking = rank_methods(build_comparisons(replace(run, reference="ga")))
    pairs = [(pair.first, pair.second, pair.p_value) for pair in ranking.differences]
    assert pairs == [
        ("svm / ga", "svm / grid", 2 * 2 / 2**7),
        ("svm / ga", "svm / pso", 2 * 2 / 2**7),
    ]
    assert ranking.min_dataset_count == 7
