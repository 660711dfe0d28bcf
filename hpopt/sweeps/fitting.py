"""Clone and fit an estimator: the reference behavior that every sweep must match."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from hpopt.trials import Params

_LIBSVM_ESTIMATORS = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM)
LIBSVM_MAX_ITER = 10_000_000  # LIBSVM's own limit, which scikit-learn removes


def clone_with_params(estimator: Any, params: Params, seed: int, prefix: str = "") -> Any:
    """Return an unfitted copy with `params` set, and with every unset `random_state` seeded.

    The final estimator gets `seed`. Every other one gets an independent seed that depends on its
    parameter path. To seed a pipeline's transformer alone, pass its path as `prefix`.
    """
    copy = clone(estimator)
    if params:
        copy.set_params(**clone(params, safe=False))
    final_prefix = f"{copy.steps[-1][0]}__" if isinstance(copy, Pipeline) and not prefix else ""
    seeds = {}
    for name, value in copy.get_params().items():
        if value is None and name.rpartition("__")[2] == "random_state":
            path = prefix + name.removeprefix(final_prefix)
            seeds[name] = seed if path == "random_state" else _derive_seed(seed, path)
    return copy.set_params(**seeds) if seeds else copy


def _derive_seed(seed: int, path: str) -> int:
    return zlib.crc32(f"{seed} {path}".encode()) >> 1  # some libraries need a signed 32-bit value


def fit_with_iteration_limit(estimator: Any, X: Any, y: Any, fit_params: Params) -> Any:
    """Fit `estimator` in place, replacing an SVM's `max_iter=-1` by `LIBSVM_MAX_ITER` meanwhile."""
    unbounded_svms = [
        component
        for component in [estimator, *estimator.get_params().values()]
        if isinstance(component, _LIBSVM_ESTIMATORS) and component.max_iter == -1
    ]
    for component in unbounded_svms:
        component.max_iter = LIBSVM_MAX_ITER
    try:
        if y is None:
            estimator.fit(X, **fit_params)
        else:
            estimator.fit(X, y, **fit_params)
    finally:
        for component in unbounded_svms:
            component.max_iter = -1
    return estimator


@dataclass
class CapturedWarnings:
    """Whether no ConvergenceWarning was raised, and the category and message of the others."""

    converged: bool = True
    others: list[tuple[type[Warning], str]] = field(default_factory=list)


@contextmanager
def capture_warnings() -> Iterator[CapturedWarnings]:
    """Record warnings, so that a search can report each once. This is not thread-safe."""
    captured = CapturedWarnings()
    with warnings.catch_warnings(record=True, action="always") as records:
        yield captured
    for record in records:
        if issubclass(record.category, ConvergenceWarning):
            captured.converged = False
        else:
            captured.others.append((record.category, str(record.message)))
