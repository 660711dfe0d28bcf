"""The contract of a sweep: its responses equal those of separate fits."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import has_fit_parameter

from hpopt.evaluation.threads import limit_native_threads
from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, Sweep
from hpopt.sweeps.fitting import capture_warnings, fit_with_iteration_limit

_METHODS = ("predict", "decision_function", "predict_proba")
_TRAIN_SIZE = 60


def check_sweep(
    sweep: Sweep,
    estimator: Any,
    param_grid: Any,
    *,
    atol: float = 1e-6,
    datasets: Sequence[str] | None = None,
) -> dict[str, int]:
    """Compare a sweep with separate fits on small, numerically difficult data sets.

    Parameters
    ----------
    sweep : Sweep
    estimator : estimator
        A classifier or regressor that the sweep supports, with its `random_state` set.
    param_grid : dict or list of dicts
        As in `GridSearchCV`.
    atol : float, default=1e-6
        The tolerance for real-valued responses, relative to the largest one or to 1. Predicted
        classes must be equal.
    datasets : list of str, optional
        Which of "plain", "multiclass", "weighted", "ties", "constant", "collinear", "wide" and
        "unscaled" to use. By default, all.

    Returns
    -------
    dict of str to int
        For each data set, how many candidates the sweep declined.

    Raises
    ------
    AssertionError
        If a response differs, or if the sweep declines every candidate on the plain data.
    """
    estimators = [clone(estimator).set_params(**params) for params in ParameterGrid(param_grid)]
    declined_counts = {}
    for name, fold in _generate_folds(estimator):
        if datasets is not None and name not in datasets:
            continue
        with limit_native_threads():  # as in a search
            declined_counts[name] = 0
            for candidate, output in _fit_candidates(sweep, estimators, fold):
                if isinstance(output, CandidateOutput):
                    _compare_responses(candidate, output, fold, atol, name)
                else:
                    declined_counts[name] += 1
    assert declined_counts.get("plain", 0) < len(estimators), "The sweep declined all candidates."
    return declined_counts


def _fit_candidates(sweep: Sweep, estimators: list[Any], fold: Fold) -> Iterator[tuple[Any, Any]]:
    estimator_class = type(estimators[0])
    candidates = [estimator.get_params(deep=False) for estimator in estimators]
    methods = [
        method
        for method in _METHODS
        if all(hasattr(estimator, method) for estimator in estimators)
        and all(sweep.supports(estimator_class, params, method) for params in candidates)
    ]
    assert "predict" in methods, "The sweep does not support predict for every candidate."
    groups = sweep.group_candidates(candidates, len(fold.y_train))
    indices = sorted(index for group in groups for index in group)
    assert indices == list(range(len(candidates))), "The groups are not a partition."
    for group in groups:
        try:
            outputs = sweep.fit(estimator_class, [candidates[i] for i in group], fold, methods)
        except FastPathUnsupportedError as error:
            outputs = [error] * len(group)
        for index, output in zip(group, outputs, strict=True):
            if isinstance(output, CandidateOutput):
                assert output.responses.keys() >= set(methods), f"Expected responses for {methods}."
            yield estimators[index], output


def _compare_responses(
    estimator: Any, output: CandidateOutput, fold: Fold, atol: float, dataset_name: str
) -> None:
    with capture_warnings():
        model = fit_with_iteration_limit(
            clone(estimator), fold.X_train.copy(), fold.y_train, fold.fit_params
        )
    for method, response in output.responses.items():
        expected = getattr(model, method)(fold.X_test)
        message = f"{method} of {estimator!r} on the {dataset_name} data"
        if method == "predict" and is_classifier(estimator):
            np.testing.assert_array_equal(fold.classes[response], expected, message)
        else:
            tolerance = atol * max(1.0, np.abs(expected).max())
            np.testing.assert_allclose(response, expected, 0, tolerance, err_msg=message)


def _generate_folds(estimator: Any) -> Iterator[tuple[str, Fold]]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(_TRAIN_SIZE + 30, 5))
    target = X[:, :3] @ [1.0, -1.0, 0.5] + rng.normal(scale=0.5, size=len(X))
    inputs = {
        "plain": X,
        "multiclass": X,
        "weighted": X,
        "ties": X.round()[:, :3],
        "constant": np.c_[X, np.ones(len(X)), np.zeros(len(X))],
        "collinear": np.c_[X, X[:, 0], X[:, 1] - 2 * X[:, 2]],
        "wide": np.c_[X, rng.normal(size=(len(X), 2 * _TRAIN_SIZE))],
        "unscaled": X * [1, 10, 100, 0.01, 1] + [0, 50, 0, 0, 300],
    }
    for name, matrix in inputs.items():
        if name == "weighted" and not has_fit_parameter(estimator, "sample_weight"):
            continue
        y: np.ndarray = target
        if is_classifier(estimator):
            y = np.digitize(target, [-0.6, 0.8] if name in ("multiclass", "ties") else [0.3])
        weights = rng.integers(0, 4, _TRAIN_SIZE) * 0.7
        fit_params = {"sample_weight": weights} if name == "weighted" else {}
        matrix = np.ascontiguousarray(matrix)
        yield name, Fold(matrix[:_TRAIN_SIZE], y[:_TRAIN_SIZE], matrix[_TRAIN_SIZE:], fit_params)
