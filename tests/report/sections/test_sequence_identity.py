from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hpopt.store.records import HeldOutResult
from support.run_records import SVM, build_elements, make_run, pool_predictions, replace_data


def test_identity_table_counts_each_protein_once():
    run = make_run([SVM], ["ga"], "test set", n_splits=3)
    identities = [0.0] * 50 + [0.4] * 60 + [1.0] * 40
    run = replace(run, splits=[replace(split, nearest_identity=identities) for split in run.splits])
    is_correct = np.equal(*pool_predictions(run, "svm", "ga")).reshape(3, -1)
    assert [row[:3] for row in build_elements(run)[0]["identity"].rows] == [
        ["no alignment", 50, is_correct[:, :50].mean()],
        ["40 to 60%", 60, is_correct[:, 50:110].mean()],
        ["80 to 100%", 40, is_correct[:, 110:].mean()],
    ]


def test_identity_interval_resamples_whole_groups():
    run = make_run([SVM], ["ga"], "test set", n_splits=1)
    y_true = np.array(run.data[0].class_indices[150:])
    is_correct = np.arange(150) < 105
    y_pred = np.where(is_correct, y_true, (y_true + 1) % 3)
    search = replace(run.searches[0], heldout=HeldOutResult(0.7, y_pred.tolist(), 0))
    split = replace(run.splits[0], nearest_identity=[0.0] * 150)
    run = replace(run, searches=[search], splits=[split])
    run = replace_data(run, groups=(np.arange(300) // 15).tolist())
    expected_low = stats.ttest_1samp(is_correct[::15], 0).confidence_interval().low
    assert build_elements(run)[0]["identity"].rows[0][3] == pytest.approx((expected_low, 1))
