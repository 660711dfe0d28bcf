"""A data set in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np

from hpopt.data.schema import Schema


@dataclass(eq=False, repr=False)
class Dataset:
    """Samples in scikit-learn's layout, with their provenance.

    Attributes
    ----------
    name : str
    X : ndarray or CSR matrix of shape (n_samples, n_features)
        Unscaled float64; sparse for a wide LIBSVM file. A missing value is NaN, and a category
        is its index in ``schema.columns[name]``. `hpopt.data.preprocessing` handles both.
    y : ndarray of shape (n_samples,)
        The labels as strings, or for regression the targets as float64.
    ids : list of str
        The file's ids, or else row numbers from 1.
    feature_names : list of str
    sequences : list of str, or None
        The cleaned sequences from which X was computed.
    groups : ndarray of int of shape (n_samples,), or None
        Samples with the same value belong in one fold.
    notes : list of str
        What was read, and what was excluded and why.
    schema : Schema
        How the file's rows were encoded as X.
    test : Dataset or None
        Held-out samples with the same features. Its `groups` are numbered together with these.
    task : {"classification", "regression"}
    times : ndarray of float of shape (n_samples,), or None
        The finite values of the time column, with dates as POSIX seconds.
    has_inferred_groups : bool
        Whether `groups` come from a column that the user did not name.
    warnings : list of str
        The notes that qualify a score on this data.
    """

    name: str
    X: Any
    y: np.ndarray
    ids: list[str]
    feature_names: list[str]
    sequences: list[str] | None = None
    groups: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    schema: Schema = field(default_factory=Schema)
    test: Dataset | None = None
    task: str = "classification"
    times: np.ndarray | None = None
    has_inferred_groups: bool = False
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.schema.feature_names:  # constructed directly from arrays
            self.schema = Schema(columns=dict.fromkeys(self.feature_names), task=self.task)

    def iter_rows(self) -> Iterator[list[Any]]:
        """Yield the rows of X as lists, with categories by name and None for missing values."""
        column_categories = [self.schema.columns.get(name) for name in self.feature_names]
        for row in self.X:
            values = (row.toarray()[0] if self.schema.sparse else row).tolist()
            yield [
                None if isnan(value) else categories[int(value)] if categories else value
                for value, categories in zip(values, column_categories, strict=True)
            ]

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self.ids)} rows, {len(self.feature_names)} features>"
