"""The SVM fast path against scikit-learn, liquidSVM and sklearn-genetic-opt."""

import os
import sysconfig
import warnings
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR
lazy from liquidSVM import mcSVM
lazy from sklearn_genetic import GASearchCV
lazy from sklearn_genetic.space import Continuous

import hpopt
from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.harness import Options, print_mean_ratio, print_ratio, print_row, time_interleaved
from benchmarks.svm_parity import compute_tolerance

C_VALUES = 2.0 ** np.arange(-5, 16, 2)
GAMMA_VALUES = 2.0 ** np.arange(-15, 4, 2)
RBF_GRID = {"svc__C": C_VALUES, "svc__gamma": GAMMA_VALUES}
OTHER_KERNEL_GRIDS = {
    "Linear": {"svc__kernel": ["linear"], "svc__C": 2.0 ** np.arange(-10, 11)},
    "Polynomial": {
        "svc__kernel": ["poly"],
        "svc__coef0": [1.0],
        "svc__degree": [2, 3],
        "svc__gamma": 2.0 ** np.arange(-9, 0, 2),
        "svc__C": 2.0 ** np.arange(-5, 10, 2),
    },
}
SVR_GRID = {
    "svr__C": 2.0 ** np.arange(-3, 10, 2),
    "svr__gamma": 2.0 ** np.arange(-9, 2, 2),
    "svr__epsilon": [0.01, 0.1, 0.5],
}
SPACE = {"svc__gamma": hpopt.Log2(-15, 3), "svc__C": hpopt.Log2(-5, 16)}
PAPER_TUNERS = {
    "GA": hpopt.GeneticAlgorithm(population=100, generations=30, roulette="raw"),
    "PSO": hpopt.ParticleSwarm(particles=100, iterations=30),
}


def make_svc_pipeline() -> Pipeline:
    return make_pipeline(MinMaxScaler((-1, 1)), SVC())


def fit_search(
    make_search: Any, space: Any, data: Data, n_jobs: int, n_folds: int = 5, **search_options: Any
) -> Any:
    cv = StratifiedKFold(n_folds, shuffle=True, random_state=0)
    search = make_search(
        make_svc_pipeline(), space, cv=cv, n_jobs=n_jobs, refit=False, **search_options
    )
    return search.fit(*data)


fit_search_cv = partial(fit_search, partial(hpopt.SearchCV, random_state=0))


def _format_score_difference(scores: np.ndarray, peer_scores: np.ndarray, n_samples: int) -> str:
    difference = round(np.abs(scores - peer_scores).max() * n_samples)
    suffix = ", OUTSIDE THE TOLERANCE" if difference > compute_tolerance(n_samples) else ""
    return f"largest difference in samples: {difference}{suffix}"


def time_grid(label: str, grid: Any, data: Data, n_jobs: int, target: int | None = None) -> float:
    timing, peer_timing = time_interleaved(
        partial(fit_search_cv, grid, data, n_jobs),
        partial(fit_search, GridSearchCV, grid, data, n_jobs),
    )
    scores, peer_scores = (t.result.cv_results_["mean_test_score"] for t in (timing, peer_timing))
    note = _format_score_difference(scores, peer_scores, len(data[1]))
    return print_ratio(label, timing.seconds, peer_timing.seconds, target, note)


def compare_rbf_grid(options: Options) -> None:
    """LIBSVM's 110-point grid on 5 folds, against GridSearchCV."""
    ratios = [
        time_grid(f"RBF grid, {name}", RBF_GRID, data, options.n_jobs, target=25)
        for name, data in options.iter_datasets()
    ]
    print_mean_ratio("RBF grid", ratios, 60)


def compare_balanced_grid(options: Options) -> None:
    """The RBF grid with class_weight="balanced", against GridSearchCV."""
    grid = RBF_GRID | {"svc__class_weight": ["balanced"]}
    ratios = [
        time_grid(f"Balanced RBF grid, {name}", grid, data, options.n_jobs)
        for name, data in options.iter_datasets()
    ]
    print_mean_ratio("Balanced RBF grid", ratios, 30)


def compare_svr_grid(options: Options) -> None:
    """126 values of C, gamma and epsilon on 5 folds, with standardized targets."""
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), SVR())
    cv = KFold(5, shuffle=True, random_state=0)
    ratios = []
    for name, (X, y) in options.iter_datasets(regression=True):
        searches = [
            search_class(pipeline, SVR_GRID, cv=cv, n_jobs=options.n_jobs, refit=False)
            for search_class in (hpopt.SearchCV, GridSearchCV)
        ]
        targets = (y - y.mean()) / y.std()
        timing, peer_timing = time_interleaved(*(partial(s.fit, X, targets) for s in searches))
        scores, peer_scores = (search.cv_results_["mean_test_score"] for search in searches)
        note = f"largest difference in R²: {np.abs(scores - peer_scores).max():.1g}"
        label = f"SVR grid, {name}"
        ratios.append(print_ratio(label, timing.seconds, peer_timing.seconds, note=note))
    print_mean_ratio("SVR grid", ratios, 30)


def compare_other_kernels(options: Options) -> None:
    """Linear and polynomial kernels, against GridSearchCV."""
    for kernel, grid in OTHER_KERNEL_GRIDS.items():
        if options.is_selected(kernel):
            ratios = [
                time_grid(f"{kernel} grid, {name}", grid, data, options.n_jobs)
                for name, data in options.iter_datasets(max_samples=2000)
            ]
            print_mean_ratio(f"{kernel} grid", ratios, 15)


def compare_sample_counts(options: Options) -> None:
    """The RBF grid by sample count. The rbf benchmark has the same data with 5,000 samples."""
    for n_samples in (500, 1000, 2000):
        label = f"RBF grid, {n_samples:,} synthetic samples"
        if options.is_selected(label):
            time_grid(label, RBF_GRID, datasets.make_synthetic(n_samples), options.n_jobs)


def compare_with_liquid_svm(options: Options) -> None:
    """The RBF grid against liquidSVM, which has its own folds and its own SVM formulation."""
    # liquidSVM reads this variable on import, and Python no longer defines it.
    sysconfig.get_config_vars()["SO"] = sysconfig.get_config_var("EXT_SUFFIX")
    try:
        fit_peer = partial(
            mcSVM,
            gammas=list(GAMMA_VALUES**-0.5),
            c_values=list(C_VALUES),
            mcType="AvA_hinge",
            folds=5,
            scale=False,
            threads=options.n_jobs,
        )
    except ImportError:
        print_row("Skipped: run pip install liquidSVM, which needs a C++ compiler")
        return

    def run_peer(X: np.ndarray, y: np.ndarray) -> None:
        affinity = os.sched_getaffinity(0)
        fit_peer(X, y)
        os.sched_setaffinity(0, affinity)  # liquidSVM pins the calling thread to one core

    ratios = []
    for name, (X, y) in options.iter_datasets():
        X_scaled = MinMaxScaler((-1, 1)).fit_transform(X)
        class_indices = np.unique(y, return_inverse=True)[1].astype(float)
        timing, peer_timing = time_interleaved(
            partial(fit_search_cv, RBF_GRID, (X, y), options.n_jobs),
            partial(run_peer, X_scaled, class_indices),
        )
        label = f"RBF grid, {name}, liquidSVM"
        ratios.append(print_ratio(label, timing.seconds, peer_timing.seconds))
    print_mean_ratio("RBF grid, liquidSVM", ratios, 6)


def compare_paper_tuners(options: Options) -> None:
    """100 individuals, 30 generations and 10 folds, against SVC on the same distinct candidates."""
    data = datasets.ALL["enzymes"]()
    for name, tuner in PAPER_TUNERS.items():
        if not options.is_selected(name):
            continue
        run_search = partial(fit_search_cv, SPACE, data, options.n_jobs, 10, tuner=tuner)
        results = run_search().cv_results_
        timing, peer_timing = time_interleaved(
            run_search, partial(_score_with_svc, results["params"], data, options.n_jobs)
        )
        scores = results["mean_test_score"]
        difference = _format_score_difference(scores, peer_timing.result, len(data[1]))
        note = f"{len(scores):,} candidates; {difference}"
        print_ratio(f"The paper's {name}, enzymes", timing.seconds, peer_timing.seconds, 15, note)


def _score_with_svc(candidates: list[Any], data: Data, n_jobs: int) -> np.ndarray:
    """Compute mean accuracies with SVC alone, with one job and one scaler per fold."""
    X, y = data

    def score_fold(train_indices: np.ndarray, test_indices: np.ndarray) -> list[float]:
        X_scaled = MinMaxScaler((-1, 1)).fit(X[train_indices]).transform(X)
        scores = []
        for params in candidates:
            svc = SVC(C=params["svc__C"], gamma=params["svc__gamma"])
            svc.fit(X_scaled[train_indices], y[train_indices])
            scores.append(np.mean(svc.predict(X_scaled[test_indices]) == y[test_indices]))
        return scores

    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(X, y)
    return np.mean(Parallel(n_jobs)(delayed(score_fold)(*fold) for fold in folds), axis=0)


def compare_with_genetic_opt(options: Options) -> None:
    """A GA of 100 individuals, 30 generations and 10 folds, against sklearn-genetic-opt."""
    peer_space = {
        name: Continuous(2.0**dimension.low, 2.0**dimension.high, "log-uniform")
        for name, dimension in SPACE.items()
    }

    def make_peer_search(estimator: Any, space: Any, **search_options: Any) -> Any:
        search_options |= {"population_size": 100, "generations": 30, "verbose": False}
        return GASearchCV(estimator, param_grid=space, **search_options)

    data = datasets.ALL["enzymes"]()
    with warnings.catch_warnings(action="ignore"):
        timing, peer_timing = time_interleaved(
            partial(fit_search_cv, SPACE, data, options.n_jobs, 10, tuner=PAPER_TUNERS["GA"]),
            partial(fit_search, make_peer_search, peer_space, data, options.n_jobs, 10),
        )
    all_scores = [t.result.cv_results_["mean_test_score"] for t in (timing, peer_timing)]
    note = " against ".join(f"{max(s):.1%} from {len(s):,} trials" for s in all_scores)
    print_ratio("GA, sklearn-genetic-opt", timing.seconds, peer_timing.seconds, 25, note)


def compare_core_counts(options: Options) -> None:
    """n_jobs=2 against n_jobs=1."""
    enzymes = datasets.ALL["enzymes"]()
    searches = {
        f"Grid, {name}": partial(fit_search_cv, RBF_GRID, datasets.ALL[name]())
        for name in ("enzymes", "digits", "synthetic")
    } | {
        f"The paper's {name}": partial(fit_search_cv, SPACE, enzymes, n_folds=10, tuner=tuner)
        for name, tuner in PAPER_TUNERS.items()
    }
    for label, run_search in searches.items():
        if options.is_selected(label):
            parallel, serial = time_interleaved(
                partial(run_search, n_jobs=2), partial(run_search, n_jobs=1), rounds=9
            )
            print_ratio(f"{label}, two cores against one", parallel.seconds, serial.seconds, 1.7)
