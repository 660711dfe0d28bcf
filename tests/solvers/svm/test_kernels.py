"""The products of samples, against SciPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hpopt.solvers.svm.kernels import fill_products, pack_panels
from hpopt.solvers.svm.simd import PANEL


def compute_products(X, is_rbf, is_symmetric):
    panels = pack_panels(X)
    out = np.empty((len(X), len(panels), PANEL))
    fill_products(X, panels, is_rbf, is_symmetric, out, np.zeros(1, np.uint8))
    return out.reshape(len(X), -1)[:, : len(X)]


@pytest.mark.parametrize("shape", [(1, 1), (32, 64), (75, 3), (100, 150)])
@pytest.mark.parametrize("is_rbf", [False, True])
def test_fill_products_is_correct_and_independent_of_mirroring(shape, is_rbf):
    X = np.random.default_rng(0).normal(size=shape)
    products = compute_products(X, is_rbf, is_symmetric=False)
    np.testing.assert_allclose(products, cdist(X, X, "sqeuclidean") if is_rbf else X @ X.T)
    np.testing.assert_array_equal(compute_products(X, is_rbf, is_symmetric=True), products)
