import numpy as np
import pytest
from scipy import stats

from hpopt.report import statistics

DIFFERENCES = np.array([0.02, 0.05, -0.01, 0.04, 0.03])


def test_estimate_corrected_mean_uses_nadeau_bengio_variance():
    t_statistic = stats.ttest_1samp(DIFFERENCES, 0).statistic * np.sqrt((1 / 5) / (1 / 5 + 1 / 4))
    estimate = statistics.estimate_corrected_mean(DIFFERENCES, 1 / 4)
    assert estimate.compute_p_value() == pytest.approx(2 * stats.t.sf(t_statistic, 4))


def test_estimate_corrected_mean_without_overlap_matches_t_interval():
    expected = stats.ttest_1samp(DIFFERENCES, 0).confidence_interval()
    estimate = statistics.estimate_corrected_mean(DIFFERENCES, 0)
    assert estimate.compute_interval() == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [([0.01, 0.04, 0.03, 0.005], [0.03, 0.06, 0.06, 0.02]), ([0.7, 0.6], [1, 1]), ([], [])],
)
def test_adjust_p_values_holm_matches_manual_calculation(p_values, expected):
    assert statistics.adjust_p_values_holm(p_values) == pytest.approx(expected)


@pytest.mark.parametrize("success_count", [0, 7, 39, 40])
def test_compute_wilson_interval_matches_scipy(success_count):
    expected = stats.binomtest(success_count, 40).proportion_ci(method="wilson")
    interval = statistics.compute_wilson_interval(success_count / 40, 40)
    assert interval == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("n_repeats", [1, 50])
@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (3, 11), (5, 5), (0, 0)])
def test_compute_test_set_p_value_is_mcnemar_for_identical_repeats(n_repeats, wins, losses):
    differences = np.array([[1.0] * wins + [-1.0] * losses + [0.0] * 400] * n_repeats)
    expected = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert statistics.compute_test_set_p_value(differences) == pytest.approx(expected)
