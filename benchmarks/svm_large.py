"""The SVM solver on many samples, many classes and many features, against LIBSVM on one core."""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from benchmarks.harness import Options, format_status, print_ratio, print_row, time_interleaved
from benchmarks.svm import C_VALUES, GAMMA_VALUES, time_grid
from hpopt.evaluation.refit import refit_estimator
from hpopt.sweeps.base import CandidateOutput, Fold
from hpopt.sweeps.svm import SVMSweep

SHAPES = {"300 classes": (3000, 20, 300), "20,000 features": (600, 20_000, 2)}
"""The numbers of samples, features and classes."""


def _time_libsvm(svc: SVC, X: np.ndarray, y: np.ndarray, seconds: float) -> tuple[float, bool]:
    """Raise `max_iter` until a fit converges or exceeds `seconds`. Return its time and status."""
    svc.max_iter = 250
    while True:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svc.fit(X, y)
        elapsed = time.perf_counter() - start
        if elapsed > seconds or not svc.fit_status_:
            return elapsed, not svc.fit_status_
        svc.max_iter = int(svc.max_iter * max(2, 1.3 * seconds / elapsed))


def compare_grid_cells(options: Options) -> None:
    """Each cell of the RBF grid without a warm start, against LIBSVM, which is stopped once behind.

    Use a large data set, as in --data magic.tsv.gz --samples 15000.
    """
    for name, (X, y) in options.iter_datasets(max_samples=10**6):
        X = np.ascontiguousarray(minmax_scale(X, (-1, 1)))
        rows = []
        for gamma, C in product(GAMMA_VALUES, C_VALUES):
            label = f"{name}, gamma=2^{np.log2(gamma):.0f}, C=2^{np.log2(C):.0f}"
            if not options.is_selected(label):
                continue
            svc = SVC(C=C, gamma=gamma)
            start = time.perf_counter()
            (output,) = SVMSweep().fit(SVC, [svc.get_params()], Fold(X, y, X[:500]), ["predict"])
            seconds = time.perf_counter() - start
            converged = isinstance(output, CandidateOutput) and output.converged
            peer_seconds, has_peer_converged = _time_libsvm(svc, X, y, seconds)
            peer_time = f"{'' if has_peer_converged else 'over '}{peer_seconds:.3g} s"
            print_row(label, f"{seconds:.3g} s", peer_time, "" if converged else "UNCONVERGED")
            rows.append((seconds, converged, seconds < peer_seconds))
        if rows:
            times, converged_flags, is_faster_flags = zip(*rows, strict=True)
            print_row(
                f"{name}, {len(rows)} cells",
                f"slowest {max(times):.3g} s, total {sum(times):.3g} s",
                format_status("all converged", all(converged_flags)),
                format_status("all faster than LIBSVM", all(is_faster_flags)),
            )


def compare_shapes(options: Options) -> None:
    """A 3 × 2 grid and the refit, for many classes and for many features."""
    for label, (n_samples, n_features, n_classes) in SHAPES.items():
        if not options.is_selected(label):
            continue
        rng = np.random.default_rng(0)
        y = np.arange(n_samples) % n_classes
        centers = rng.normal(size=(n_classes, n_features)) * (20 / n_features) ** 0.5
        X = minmax_scale(centers[y] + rng.normal(size=(n_samples, n_features)), (-1, 1))
        grid = {"svc__C": [0.125, 8, 512], "svc__gamma": [0.1 / n_features, 3 / n_features]}
        time_grid(f"{label}, grid", grid, (X, y), options.n_jobs)
        timing, peer_timing = time_interleaved(
            partial(refit_estimator, SVC(C=8), X, y, {}, 2**31), partial(SVC(C=8).fit, X, y)
        )
        print_ratio(f"{label}, refit", timing.seconds, peer_timing.seconds)
