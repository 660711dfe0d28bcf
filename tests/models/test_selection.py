import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from hpopt import ColumnSelector, HpoptError

X = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(("columns", "expected"), [((0, 3), [0, 3]), (None, [0, 1, 2, 3])])
def test_column_selector_keeps_the_given_columns(columns, expected):
    assert_array_equal(ColumnSelector(columns).fit_transform(X), X[:, expected])


@pytest.mark.parametrize("columns", [(), (4,), (-1,), ("a",)])
def test_column_selector_rejects_invalid_indices(columns):
    with pytest.raises(HpoptError, match="from 0 to 3"):
        ColumnSelector(columns).fit(X)


def test_column_selector_passes_scikit_learn_checks():
    check_estimator(ColumnSelector(), on_skip=None)
