"""Support vector machines with the sigmoid kernel, which is not positive semidefinite.

The dual problem has many local optima, and only LIBSVM's iterates reach LIBSVM's. So LIBSVM solves
it, on a kernel matrix that all values of C share.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from sklearn.svm import SVC, SVR

from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold
from hpopt.sweeps.svm_params import resolve_gammas
from hpopt.trials import Params

MAX_PRECOMPUTED_SAMPLES = 2000
"""Above this, LIBSVM computes the kernel. A limit in bytes would make results depend on memory."""
_TEST_BLOCK_SIZE = 1000


class _SilentMixin:
    def _warn_from_fit_status(self) -> None:
        """Leave it to `CandidateOutput.converged`, because warning filters are not thread-safe."""


class _SilentSVC(_SilentMixin, SVC):
    pass


class _SilentSVR(_SilentMixin, SVR):
    pass


def fit_sigmoid_group(
    estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
) -> list[CandidateOutput]:
    X = fold.X_train
    # With a precomputed kernel, SVC misindexes the support vectors after a sample of weight 0.
    has_zero_weight = not np.all(fold.fit_params.get("sample_weight", 1))
    is_precomputed = len(X) <= MAX_PRECOMPUTED_SAMPLES and not has_zero_weight
    overrides: Params = {"max_iter": 1_000_000 + 100 * len(X)}
    if is_precomputed:
        overrides["kernel"] = "precomputed"
    else:
        overrides["cache_size"] = fold.memory_limit_bytes / 2**21
    test_blocks = np.split(fold.X_test, range(_TEST_BLOCK_SIZE, len(fold.X_test), _TEST_BLOCK_SIZE))

    def make_input(samples: np.ndarray, gamma: float) -> np.ndarray:
        if not is_precomputed:
            return samples
        kernel = samples @ X.T
        kernel *= gamma
        kernel += group[0]["coef0"]
        return np.tanh(kernel, out=kernel)

    silent_class = _SilentSVC if estimator_class is SVC else _SilentSVR
    outputs = []
    entries = zip(resolve_gammas(group, fold), group, strict=True)
    for gamma, same_gamma in groupby(entries, key=lambda entry: entry[0]):
        train_input = make_input(X, gamma)
        for _, params in same_gamma:
            fold.raise_if_cancelled()
            model = silent_class(**params | overrides)
            model.random_state = 0  # not a parameter of SVR, whose fit also draws a seed
            try:
                model.fit(train_input, fold.y_train, **fold.fit_params)
            except ValueError as error:  # the estimator itself then reports it per candidate
                raise FastPathUnsupportedError(str(error)) from error
            responses = {
                method: np.concatenate(
                    [getattr(model, method)(make_input(block, gamma)) for block in test_blocks]
                )
                for method in methods
            }
            if estimator_class is SVC and "predict" in responses:
                responses["predict"] = np.searchsorted(fold.classes, responses["predict"])
            outputs.append(CandidateOutput(responses, model.fit_status_ == 0))
    return outputs
