"""Data for the tests of the SVM sweep and its refit."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale


def make_split(n_classes, n_samples=240, **options):
    """Return X_train, y_train with unsorted string labels, and X_test."""
    X, y = make_classification(
        n_samples, 8, n_informative=5, n_classes=n_classes, flip_y=0.1, random_state=0, **options
    )
    X_train, X_test, y_train, _ = train_test_split(minmax_scale(X, (-1, 1)), y, random_state=0)
    return X_train, np.array(list("qbzack"))[y_train], X_test


def make_undetermined_problems():
    """Return (X, y, SVC parameters) by name, where tol does not determine the predictions."""
    rng = np.random.default_rng(0)
    balanced = {"class_weight": "balanced", "C": 2.0**-5, "gamma": 2.0**-13}
    problems = {}
    for load_data in (load_breast_cancer, load_wine):
        X, y = load_data(return_X_y=True)
        problems[f"intercept interval, {load_data.__name__}"] = (minmax_scale(X), y, balanced)
    y = np.arange(120) % 2
    X = (rng.normal(size=(120, 30)) + 0.5 * y[:, None]) * 100
    problems["subnormal kernel"] = (X, y, {"C": 10, "gamma": 1e-3})
    X = minmax_scale(rng.poisson(1 + 0.3 * y[:100, None], (100, 400)), (-1, 1))
    problems["diagonal kernel"] = (X, y[:100], {"C": 10, "gamma": 0.5})
    return problems
