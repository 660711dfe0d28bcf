"""The benchmarks' data sets. A floating-point target means regression."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import hpopt

type Data = tuple[np.ndarray, np.ndarray]


def make_synthetic(n_samples: int) -> Data:
    """Generate two overlapping classes of three clusters each, with 2% random labels."""
    return datasets.make_classification(
        n_samples, 20, n_informative=10, n_clusters_per_class=3, flip_y=0.02, random_state=0
    )


def load_file(path: Path) -> Data:
    """Load a TSV file with a `target` column, as in PMLB, or any file that hpopt reads."""
    if ".tsv" not in path.suffixes:
        return _load_with_hpopt(path)
    table = pd.read_csv(path, sep="\t")
    y = table.pop("target").to_numpy()
    return np.ascontiguousarray(table, dtype=float), y


def get_dataset_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def subsample_data(data: Data, n_samples: int | None) -> Data:
    """Draw at most `n_samples` samples with a fixed seed, and keep their order."""
    X, y = data
    indices = np.sort(np.random.default_rng(0).permutation(len(y))[:n_samples])
    return X[indices], y[indices]


def _load_with_hpopt(source: str | Path, **options: object) -> Data:
    dataset = hpopt.load_dataset(source, **options)
    return dataset.X, dataset.y


def _load_binarized_diabetes() -> Data:
    X, progression = datasets.load_diabetes(return_X_y=True)
    return X, progression > np.median(progression)


DEVELOPMENT: dict[str, Callable[[], Data]] = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "enzymes": lambda: _load_with_hpopt("enzymes", features="ngram"),
    "superfamilies": lambda: _load_with_hpopt("superfamilies", features="ngram"),
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "synthetic": lambda: make_synthetic(5000),
}
# For measurement only: never tune hpopt's code on these.
HELD_OUT: dict[str, Callable[[], Data]] = {
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "diabetes": _load_binarized_diabetes,
    "enzyme dipeptides": lambda: _load_with_hpopt(
        "enzymes", features=["ngram", {"ngram": {"n": 2, "alphabet": "residues"}}]
    ),
}
ALL = DEVELOPMENT | HELD_OUT
REGRESSION: dict[str, Callable[[], Data]] = {
    "diabetes progression": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman": lambda: datasets.make_friedman1(1000, noise=1.0, random_state=0),
}
