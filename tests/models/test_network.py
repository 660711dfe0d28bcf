import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from hpopt import ELMClassifier, HpoptError
from support.elm_problems import ACTIVATIONS, CLASSIFIER_CLASSES, make_problem, predict_outputs


@pytest.mark.parametrize("estimator_class", CLASSIFIER_CLASSES)
def test_classifier_passes_scikit_learn_checks(estimator_class):
    check_estimator(estimator_class(), on_skip=None)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("estimator_class", CLASSIFIER_CLASSES)
def test_sample_weight_equals_shuffled_repeated_samples(estimator_class, activation):
    X, y = make_problem()
    rng = np.random.default_rng(0)
    repeat_counts = rng.integers(0, 4, len(y))
    indices = rng.permutation(np.repeat(np.arange(len(y)), repeat_counts))
    model = estimator_class(10, activation=activation, class_weight={0: 2, 2: 0.5}, random_state=0)
    weighted, repeated = clone(model).fit(X, y, repeat_counts), model.fit(X[indices], y[indices])
    assert_allclose(predict_outputs(weighted, X), predict_outputs(repeated, X), atol=1e-7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("estimator_class", CLASSIFIER_CLASSES)
def test_fit_handles_degenerate_data_without_warnings(estimator_class, activation, alpha):
    model = estimator_class(20, activation=activation, alpha=alpha, random_state=0)
    constant = np.ones((5, 2))
    assert model.fit(constant, list("abbbb")).predict(constant[:1]) == ["b"]
    assert np.isfinite(predict_outputs(model.fit([[0], [1]], [0, 1]), [[0.5], [1e6]])).all()


@pytest.mark.parametrize("estimator_class", CLASSIFIER_CLASSES)
def test_unseeded_fit_is_random_and_preserves_global_state(estimator_class):
    X, y = make_problem()
    np.random.seed(0)
    first, second = (predict_outputs(estimator_class(5).fit(X, y), X) for _ in range(2))
    assert not np.allclose(first, second)
    assert np.random.rand() == np.random.RandomState(0).rand()


@pytest.mark.parametrize("make_state", [int, np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("estimator_class", CLASSIFIER_CLASSES)
def test_seeded_fit_is_reproducible(estimator_class, make_state):
    X, y = make_problem()
    first, second = (estimator_class(5, random_state=make_state(1)).fit(X, y) for _ in range(2))
    assert_array_equal(predict_outputs(first, X), predict_outputs(second, X))


def test_fit_rejects_sparse_input():
    X, y = make_problem()
    with pytest.raises(HpoptError, match="toarray"):
        ELMClassifier().fit(csr_array(X), y)
