import numpy as np
import pytest
from sklearn.metrics import get_scorer, roc_auc_score

from hpopt.report.jackknife import compute_pseudo_values


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("group_size", [1, 3])
@pytest.mark.parametrize(
    "scoring",
    ["accuracy", "balanced_accuracy", "matthews_corrcoef", "f1_macro", "r2", "rand_score"],
)
def test_compute_pseudo_values_matches_leave_one_group_out_with_sklearn(scoring, group_size):
    rng = np.random.default_rng(0)
    y_true, y_pred = rng.integers(0, 3, 14), rng.integers(1, 4, 14)
    groups = np.arange(14) // group_size
    scorer = get_scorer(scoring)

    def compute_score(mask):
        return scorer._score_func(y_true[mask], y_pred[mask], **scorer._kwargs)

    scores = np.array([compute_score(groups != group) for group in np.unique(groups)])
    expected = compute_score(groups >= 0) + (len(scores) - 1) * (scores.mean() - scores)
    values = compute_pseudo_values(scoring, y_true, y_pred, groups if group_size > 1 else None)
    assert values == pytest.approx(expected)


def test_pseudo_values_of_merged_blocks_estimate_standard_error_of_auc():
    rng = np.random.default_rng(0)
    y_true = np.arange(400) % 2
    samples = y_true + rng.normal(size=(200, 400))
    expected = np.std([roc_auc_score(y_true, sample) for sample in samples])
    errors = []
    for sample in samples[:20]:
        values = compute_pseudo_values("roc_auc", y_true, np.column_stack([-sample, sample]))
        errors.append(values.std(ddof=1) / np.sqrt(len(values)))
    assert np.mean(errors) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_auc_pseudo_values_match_leaving_out_each_group_with_ties(n_classes):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(n_classes, size=80), rng.integers(6, size=80)
    if n_classes > 2:
        groups[y == 3] = 0  # this class is absent without group 0
    values = rng.integers(5, size=(80, n_classes)) + 2.0 * np.eye(n_classes)[y]

    def compute_auc(mask):
        aucs = [roc_auc_score(y[mask] == c, values[mask, c]) for c in np.unique(y[mask])]
        return np.mean(aucs)

    aucs = np.array([compute_auc(groups != group) for group in range(6)])
    expected = compute_auc(groups >= 0) + 5 * (aucs.mean() - aucs)
    assert compute_pseudo_values("roc_auc", y, values, groups) == pytest.approx(expected)
