"""Fit a sweep on one fold, and compare it with separate fits."""

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from hpopt.sweeps.base import CandidateOutput, Fold


def make_fold(n_classes=0, n_train=60, n_features=5, seed=0):
    """Return a fold with 30 test samples. `n_classes=0` gives a regression target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_train + 30, n_features))
    y = X[:n_train, 0] + X[:n_train, -1] + rng.normal(size=n_train)
    if n_classes:
        y = y.argsort().argsort() ** 2 * n_classes // n_train**2  # unequal class sizes
    return Fold(X[:n_train], y, X[n_train:])


def fit_group(sweep, estimator, grid, fold, method="predict"):
    """Return the sweep's output for each candidate of `grid`, which must form one group."""
    group = [estimator.get_params(deep=False) | params for params in ParameterGrid(grid)]
    assert all(sweep.supports(type(estimator), params, method) for params in group)
    assert len(sweep.group_candidates(group, len(fold.y_train))) == 1
    return sweep.fit(type(estimator), group, fold, [method])


def assert_matches_estimator(sweep, estimator, grid, fold, method="predict", atol=1e-9):
    """Compare the candidates that the sweep fits. Return whether it fitted each."""
    outputs = fit_group(sweep, estimator, grid, fold, method)
    is_fitted = [isinstance(output, CandidateOutput) for output in outputs]
    assert any(is_fitted)
    for params, output in zip(ParameterGrid(grid), outputs, strict=True):
        if isinstance(output, CandidateOutput):
            model = clone(estimator).set_params(**params)
            model.fit(fold.X_train, fold.y_train, **fold.fit_params)
            actual, expected = output.responses[method], getattr(model, method)(fold.X_test)
            if method == "predict" and is_classifier(model):
                np.testing.assert_array_equal(fold.classes[actual], expected, str(params))
            else:
                np.testing.assert_allclose(actual, expected, atol, atol, err_msg=str(params))
    return is_fitted


def is_supported(sweep, estimator):
    return sweep.supports(type(estimator), estimator.get_params(deep=False), "predict")
