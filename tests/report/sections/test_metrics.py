import numpy as np
import pytest
from sklearn import metrics

from support.run_records import (
    build_elements,
    get_heldout_results,
    make_probabilistic_run,
    make_regression_run,
)


@pytest.mark.parametrize("protocol", ["outer folds", "test set"])
def test_metrics_table_matches_sklearn_and_has_intervals(protocol):
    run = make_probabilistic_run(tuners=["ga"], protocol=protocol)
    split_scores = []
    for split, result in zip(run.splits, get_heldout_results(run, "svm", "ga"), strict=False):
        y_true = np.array(run.data[0].class_indices)[split.test_indices]
        split_scores.append(
            [
                metrics.accuracy_score(y_true, result.predicted),
                metrics.balanced_accuracy_score(y_true, result.predicted),
                metrics.matthews_corrcoef(y_true, result.predicted),
                metrics.f1_score(y_true, result.predicted, average="macro"),
                metrics.roc_auc_score(y_true, result.probabilities, multi_class="ovr"),
            ]
        )
    rows = build_elements(run)[0]["metrics"].records()
    assert [row["Value"] for row in rows] == pytest.approx(np.mean(split_scores, axis=0))
    assert all(row["95% interval low"] < row["Value"] < row["95% interval high"] for row in rows)


def test_metrics_table_shows_regression_errors_as_positive():
    run = make_regression_run(tuners=["ga"], protocol="test set", n_splits=1)
    (result,) = get_heldout_results(run, "svm", "ga")
    y_true = run.data[0].targets[150:]
    _, row, _ = build_elements(run)[0]["metrics"].records()
    assert row["Metric"] == "RMSE"
    assert row["Value"] == pytest.approx(metrics.root_mean_squared_error(y_true, result.predicted))
    assert 0 < row["95% interval low"] < row["Value"] < row["95% interval high"]
    assert row["95% interval high"] < row["Mean prediction"]
