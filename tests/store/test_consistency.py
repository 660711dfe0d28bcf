import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR, NuSVC
from sklearn.tree import DecisionTreeClassifier

from hpopt.store.estimator_codec import Encoder, decode_value

X, y = load_iris(return_X_y=True)
SVM_ARRAYS = ["support_", "support_vectors_", "_dual_coef_", "_intercept_", "_n_support"]


def encode_and_decode(estimator):
    encoder = Encoder()
    return decode_value(encoder.encode(estimator), encoder.arrays.__getitem__, ())


@pytest.mark.parametrize(
    ("estimator", "attribute"),
    [
        *((svm, name) for svm in (SVC(), NuSVC(), SVR()) for name in SVM_ARRAYS),
        (SVC(), "classes_"),
        (DecisionTreeClassifier(), "classes_"),
        (GradientBoostingClassifier(n_estimators=2), "estimators_"),
        (KNeighborsClassifier(), "_y"),
        (KNeighborsClassifier(), "classes_"),
        (KNeighborsClassifier(algorithm="brute"), "_fit_X"),
    ],
)
def test_decode_value_rejects_arrays_that_disagree_in_shape(estimator, attribute):
    estimator.fit(X, y)
    assert encode_and_decode(estimator).predict(X).tolist() == estimator.predict(X).tolist()
    vars(estimator)[attribute] = getattr(estimator, attribute)[..., :-1].copy()
    with pytest.raises(ValueError, match="disagree in shape"):
        encode_and_decode(estimator)


def test_decode_value_rejects_sparse_svm_with_missing_support_vector():
    svm = SVC().fit(sparse.csr_matrix(X), y)
    svm.support_vectors_ = svm.support_vectors_[:-1]
    with pytest.raises(ValueError, match="disagree in shape"):
        encode_and_decode(svm)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(2),
        HistGradientBoostingClassifier(max_iter=1),
    ],
)
def test_decode_value_rejects_trees_that_read_missing_features(estimator):
    estimator.fit(X, y).n_features_in_ = 1
    with pytest.raises(ValueError, match=r"disagree in shape|out of range"):
        encode_and_decode(estimator)


def test_decode_value_rejects_search_tree_with_index_out_of_range():
    neighbors = KNeighborsClassifier(algorithm="kd_tree").fit(X, y)
    neighbors._tree.get_arrays()[1][0] = len(X)
    with pytest.raises(ValueError, match="KDTree disagree"):
        encode_and_decode(neighbors)
