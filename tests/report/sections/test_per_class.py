import numpy as np
import pytest
from sklearn import metrics

from support.run_records import build_elements, make_run, pool_predictions


@pytest.mark.parametrize("model_name", ["svm", "elm"])
def test_class_table_matches_sklearn(model_name):
    run = make_run(tuners=["ga"])
    y_true, y_pred = pool_predictions(run, model_name, "ga")
    *rows, average_row = build_elements(run)[0][f"classes-{model_name}"].rows
    *scores, support = metrics.precision_recall_fscore_support(y_true, y_pred, average=None)
    np.testing.assert_allclose([row[1:] for row in rows], np.transpose([support, *scores]))
    assert average_row[-1] == pytest.approx(metrics.f1_score(y_true, y_pred, average="macro"))


def test_confusion_plot_matches_sklearn():
    run = make_run(tuners=["ga"])
    expected = metrics.confusion_matrix(*pool_predictions(run, "svm", "ga"))
    np.testing.assert_array_equal(build_elements(run)[1]["confusion"].counts, expected)
