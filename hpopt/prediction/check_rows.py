"""Synthetic rows whose saved predictions show whether a loaded model still behaves the same."""

from typing import Any

import numpy as np
from scipy import sparse

from hpopt.data.dataset import Dataset

CHECK_ROW_COUNT = 20


def generate_check_rows(dataset: Dataset) -> Any:
    """Sample rows from the column statistics of `dataset.X`, without copying any training row."""
    rng = np.random.default_rng(0)
    if sparse.issparse(dataset.X):
        return _sample_sparse_rows(sparse.csr_matrix(dataset.X), rng)
    X = np.ma.masked_invalid(dataset.X)
    mean = X.mean(axis=0).filled(0)
    std = X.std(axis=0).filled(0)
    # Shift each row toward one class, so that the predictions differ. Only the sign of the class's
    # deviation is used, because the mean of a small class would disclose its rows.
    y = dataset.y > np.median(dataset.y) if dataset.task == "regression" else dataset.y
    classes = np.resize(np.unique(y), CHECK_ROW_COUNT)
    directions = {c: np.sign(X[y == c].mean(axis=0) - mean).filled(0) for c in set(classes)}
    shifts = np.array([directions[name] for name in classes])
    rows = mean + std * (shifts + rng.standard_normal(shifts.shape)) / 2
    rows = np.where(X.min(axis=0).filled(0) >= 0, np.abs(rows), rows)
    for column, name in enumerate(dataset.feature_names):
        if categories := dataset.schema.columns.get(name):
            rows[:, column] = rng.integers(len(categories), size=CHECK_ROW_COUNT)
    return rows


def _sample_sparse_rows(X: Any, rng: np.random.Generator) -> Any:
    """Sample columns by their frequency, and values up to twice the mean magnitude."""
    shape = (CHECK_ROW_COUNT, X.shape[1])
    if not X.nnz:
        return sparse.csr_matrix(shape)
    count = CHECK_ROW_COUNT * max(X.nnz // X.shape[0], 1)
    values = rng.uniform(0, 2 * np.abs(X.data).mean(), count)
    row_indices = np.arange(count) % CHECK_ROW_COUNT
    return sparse.csr_matrix((values, (row_indices, rng.choice(X.indices, count))), shape)
