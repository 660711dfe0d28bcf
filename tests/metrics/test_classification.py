import numpy as np
import pytest
from sklearn import metrics

from hpopt.metrics import compute_binary_auc, get_batch_metric

CLASS_METRICS = [
    metrics.precision_score,
    metrics.recall_score,
    metrics.f1_score,
    metrics.jaccard_score,
]
MULTICLASS_CASES = [
    (metrics.accuracy_score, {}),
    (metrics.balanced_accuracy_score, {}),
    (metrics.matthews_corrcoef, {}),
    *(
        (function, {"average": average, "pos_label": None})
        for function in CLASS_METRICS
        for average in ("macro", "weighted", "micro")
    ),
]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("function", "options"), MULTICLASS_CASES)
def test_batch_metric_matches_sklearn_with_absent_classes(function, options):
    rng = np.random.default_rng(0)
    for _ in range(10):
        y_true = rng.integers(rng.integers(1, 7), size=rng.integers(1, 12))
        y_pred = rng.integers(rng.integers(1, 6), size=(3, len(y_true)))
        expected = [function(y_true, row, **options) for row in y_pred]
        scores = get_batch_metric(function, options)(y_true, y_pred)
        np.testing.assert_allclose(scores, expected, rtol=1e-14)


@pytest.mark.parametrize("function", CLASS_METRICS)
@pytest.mark.parametrize(
    ("classes", "options"), [([1, 2], {}), ([-1, 1], {}), (["a", "b"], {"pos_label": "a"})]
)
def test_batch_metric_matches_sklearn_for_positive_label(function, classes, options):
    rng = np.random.default_rng(0)
    classes = np.array(classes)
    y_true = rng.integers(2, size=9)
    y_pred = np.vstack([rng.integers(2, size=(3, 9)), np.zeros(9, int), np.ones(9, int)])
    expected = [function(classes[y_true], classes[row], **options) for row in y_pred]
    scores = get_batch_metric(function, options, classes)(y_true, y_pred)
    np.testing.assert_allclose(scores, expected, rtol=1e-14)


def f1_score(y_true, y_pred, average):
    return 0.0


@pytest.mark.parametrize(
    ("function", "options", "classes"),
    [
        (metrics.f1_score, {}, ["a", "b"]),
        (metrics.f1_score, {}, [0, 1, 2]),
        (metrics.f1_score, {"average": None}, [0, 1]),
        (metrics.f1_score, {"average": "macro", "labels": np.arange(2)}, [0, 1]),
        (metrics.balanced_accuracy_score, {"adjusted": True}, [0, 1]),
        (metrics.mean_squared_error, {}, [0, 5]),
        (f1_score, {"average": "macro"}, [0, 1]),
    ],
)
def test_get_batch_metric_returns_none_without_exact_equivalent(function, options, classes):
    assert get_batch_metric(function, options, np.array(classes)) is None


def test_compute_binary_auc_matches_sklearn_with_ties():
    rng = np.random.default_rng(0)
    is_positive = rng.random(30) < 0.5
    decision_values = rng.normal(size=(9, 30)).round(1)
    expected = [metrics.roc_auc_score(is_positive, row) for row in decision_values]
    np.testing.assert_allclose(compute_binary_auc(is_positive, decision_values), expected, 1e-14)
