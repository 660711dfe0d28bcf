import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

from hpopt import HpoptError, KernelRidgeClassifier
from support.elm_problems import make_problem, make_targets


def test_classifier_passes_scikit_learn_checks():
    check_estimator(KernelRidgeClassifier(), on_skip=None)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("class_weight", [None, {1: 5}])
def test_decision_function_matches_closed_form(convert, class_weight):
    X, y = make_problem(100)
    kernel = np.exp(-0.03 * cdist(X, X[:70], "sqeuclidean"))
    weights = np.where(y[:70] == 1, 5 if class_weight else 1, 1)
    targets = make_targets(y[:70])
    mean = weights @ targets / weights.sum()
    coefficients = np.linalg.solve(kernel[:70] + np.diag(0.2 / weights), targets - mean)
    expected = kernel[70:] @ coefficients + mean
    model = KernelRidgeClassifier(0.2, gamma=0.03, class_weight=class_weight)
    model.fit(convert(X[:70]), y[:70])
    assert_allclose(model.decision_function(convert(X[70:])), expected, atol=1e-9)


def test_fit_rejects_n_samples_above_limit():
    with pytest.raises(HpoptError, match="n_samples <= 20,000, got 20,002"):
        KernelRidgeClassifier().fit(np.zeros((20_002, 1)), [0, 1] * 10_001)
