"""`SearchCV`: a search and a refit behind `GridSearchCV`'s interface."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.callback import with_callbacks

from hpopt.evaluation.dask_executor import DaskConnection
from hpopt.evaluation.memory import resolve_memory_limit
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.refit import refit_estimator
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.scoring import DEFAULT_METRIC_NAME
from hpopt.search import Budget, History, SearchOptions, check_search, run_search
from hpopt.search.callbacks import CallbackList
from hpopt.search.driver import SearchInterrupt
from hpopt.search.foreign_arguments import reject_foreign_arguments
from hpopt.search.optimizer import create_rng
from hpopt.search.progress import ProgressBar
from hpopt.search.strategy import bind_cost_model
from hpopt.search_cv.best_estimator import BestEstimatorMixin
from hpopt.search_cv.callbacks import ContextCallback, FailureWarningCallback
from hpopt.search_cv.inputs import make_problem
from hpopt.search_cv.results import build_cv_results, require_best_trial, warn_about_trials
from hpopt.search_cv.routing import RoutedParams
from hpopt.space import Space
from hpopt.store.database import Database
from hpopt.store.search_fingerprint import SearchInputs, check_search_fingerprint
from hpopt.store.trial_storage import TrialStorage
from hpopt.sweeps.fitting import clone_with_params
from hpopt.trials import Params
from hpopt.tuners import make_tuner
from hpopt.utils.validation import check_integer, check_parameter
lazy from hpopt.report import render_html_summary


def _with_callbacks[Method](method: Method) -> Method:
    """Apply scikit-learn's decorator, which is untyped and would hide the method's signature."""
    return with_callbacks(method)


class SearchCV(BestEstimatorMixin):
    """Tune an estimator by cross-validation. It replaces `GridSearchCV` by a change of name.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator. SVMs, ELMs, linear models, neighbors and tree ensembles, alone
        or at the end of a `Pipeline`, take a fast path.
    param_grid : dict or list of dicts
        For each parameter a list, a dimension such as `Log2`, or a SciPy distribution.
    tuner : str or Tuner, default="auto"
        With lists alone and no budget, "auto" tries every combination.
    max_evals, max_seconds, patience : optional
        Stop after this many distinct candidates, seconds, or candidates without improvement.
    initial_params : list of dict, optional
        Candidates to try first.
    pruner : {"auto", "racing", "halving"} or None, default="auto"
        "racing" drops a candidate that is clearly behind after some folds. "halving" first scores
        candidates on growing subsamples. "auto" chooses from the problem's size if the tuner is
        "auto" or "gp", the space has a range and there is one metric; otherwise it prunes nothing.
    scoring, refit, cv, error_score, return_train_score
        As in `GridSearchCV`. Of several metrics, the tuner follows `refit`, or else the first.
    n_jobs : int, optional
        The number of workers, or -1 for one per core. It does not change the trials.
    verbose : int, default=0
        1 shows a progress bar, and 2 adds a line per trial.
    pre_dispatch
        Ignored: `memory` limits the jobs in progress.
    random_state : int, RandomState or Generator, optional
        Seeds the tuner, and each estimator whose own `random_state` is None.
    trial_seconds : float, optional
        Fail a candidate whose folds take longer than this in all, and kill its fit.
    memory : int or str, optional
        A limit for the workers and caches, such as "4GiB". By default, 75% of what is free.
    client : distributed.Client, optional
        Run on a Dask cluster.
    store : path, optional
        A directory that stores trials as they finish. Fitting again resumes from them, and a
        larger budget extends them.

    Attributes
    ----------
    best_score_ : float
        The tuning score. It is the best of many, so new data will usually score lower.
    history_ : History
        The trials, the tuner that ran (`method`) and why it stopped (`stop_reason`).
    best_params_, best_index_, best_estimator_, cv_results_, scorer_, n_splits_, refit_time_
        As in `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = SearchCV(SVC(), {"C": [0.01, 10]}).fit(*load_iris(return_X_y=True))
    >>> search.best_params_
    {'C': 10}
    """

    best_index_: Any
    best_params_: Params
    best_score_: float
    cv_results_: dict[str, Any]
    history_: History

    initial_params: Any = None  # the defaults for an instance that was pickled without them
    pruner: str | None = None

    @reject_foreign_arguments
    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        tuner: Any = "auto",
        max_evals: int | None = None,
        max_seconds: float | None = None,
        patience: int | None = None,
        initial_params: Sequence[Params] | None = None,
        pruner: str | None = "auto",
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: float | str = math.nan,
        return_train_score: bool = False,
        random_state: Any = None,
        trial_seconds: float | None = None,
        memory: int | str | None = None,
        client: Any = None,
        store: str | Path | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.tuner = tuner
        self.max_evals = max_evals
        self.max_seconds = max_seconds
        self.patience = patience
        self.initial_params = initial_params
        self.pruner = pruner
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state
        self.trial_seconds = trial_seconds
        self.memory = memory
        self.client = client
        self.store = store

    @_with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, then refit the best candidate on all samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
        **params
            `groups` goes to the splitter; with a number for `cv`, each group stays in one fold.
            The others go to the estimator's `fit`, and `sample_weight` to the scorer as well.

        Returns
        -------
        self

        Notes
        -----
        After Ctrl-C, `history_`, `cv_results_` and `best_params_` describe the finished trials.
        """
        self._check_params()
        space = Space(self.param_grid)
        seed = self._resolve_seed()
        problem, routed = make_problem(self, space, X, y, params, seed)
        if list(problem.scorers) != [DEFAULT_METRIC_NAME]:
            self._check_refit_metric(list(problem.scorers))
        context = self._init_callback_context(max_subtasks=1 + bool(self.refit))
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        try:
            history = self._run_search(space, problem, routed, seed, context)
        except SearchInterrupt as interrupt:
            if interrupt.history.best is not None:
                self._set_results(interrupt.history, space, problem)
            raise
        require_best_trial(history, list(params))
        warn_about_trials(history)
        self._set_results(history, space, problem)
        if self.refit:
            self._refit_best_candidate(X, y, routed.fit, seed, context)
        context.call_on_fit_task_end(estimator=self, X=X, y=y)
        return self

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and hasattr(self, "history_"):
            bundle["text/html"] = render_html_summary(self) + bundle["text/html"]
        return bundle

    def _refit_best_candidate(
        self, X: Any, y: Any, fit_params: Params, seed: int, parent_context: Any
    ) -> None:
        start = time.perf_counter()
        estimator = clone_with_params(self.estimator, self.best_params_, seed)
        context = parent_context.subcontext(task_name="refit-with-best-params")
        with context.propagate_callback_context(estimator):
            context.call_on_fit_task_begin(estimator=self, X=X, y=y)
            refit_estimator(estimator, X, y, fit_params, resolve_memory_limit(self.memory))
        self.best_estimator_ = estimator
        self.refit_time_ = time.perf_counter() - start
        context.call_on_fit_task_end(estimator=self, X=X, y=y)

    def _run_search(
        self, space: Space, problem: Problem, routed: RoutedParams, seed: int, context: Any
    ) -> History:
        options = self._make_search_options(problem, seed)
        planned_count = check_search(
            space, bind_cost_model(options.tuner, problem, space), options.budget
        )
        with ExitStack() as stack:
            storage = None
            if self.store is not None:
                database = stack.enter_context(Database(Path(self.store), write=True))
                inputs = self._get_search_inputs(space, problem, routed, seed)
                pruner = None if self.pruner == "auto" else self.pruner or "none"
                check_search_fingerprint(database, inputs, pruner=pruner)
                storage = TrialStorage(database, 0)
            # Initial and stored trials are not part of a tuner's plan.
            has_extra_trials = self.initial_params is not None or storage is not None
            max_trial_count = self.max_evals if has_extra_trials else planned_count
            callback = CallbackList(
                stack.enter_context(ProgressBar(self.verbose, planned_count, self.max_seconds)),
                stack.enter_context(ContextCallback(self, context, max_trial_count)),
                FailureWarningCallback(),
            )
            return run_search(problem, space, options, storage, callback)

    def _make_search_options(self, problem: Problem, seed: int) -> SearchOptions:
        resources = Resources(
            self.n_jobs,
            None if self.memory is None else resolve_memory_limit(self.memory),
            None if self.client is None else DaskConnection(self.client),
        )
        # Other metrics, and a refit function, may prefer a candidate that would be pruned.
        has_scorer_dict = callable(self.scoring) and isinstance(self.refit, str)
        needs_all_scores = len(problem.scorers) > 1 or has_scorer_dict or callable(self.refit)
        return SearchOptions(
            make_tuner(self.tuner),
            Budget(self.max_evals, self.max_seconds, self.patience),
            seed,
            resources,
            self.trial_seconds,
            initial_params=self.initial_params,
            pruner=None if self.pruner == "auto" and needs_all_scores else self.pruner,
        )

    def _get_search_inputs(
        self, space: Space, problem: Problem, routed: RoutedParams, seed: int
    ) -> SearchInputs:
        return SearchInputs(
            X=problem.X,
            y=problem.y,
            folds=problem.folds,
            fit_params=routed.fit,
            score_params=routed.score,
            estimator=clone(self.estimator),
            space=space,
            tuner=self.tuner,
            scoring=self.scoring,
            objective_metric=problem.objective_metric,
            error_score=self.error_score,
            trial_seconds=self.trial_seconds,
            return_train_score=self.return_train_score,
            seed=seed,
        )

    def _set_results(self, history: History, space: Space, problem: Problem) -> None:
        self.__dict__.pop("best_estimator_", None)  # from an earlier fit
        self.history_ = history
        self.space_ = space
        self.n_splits_ = len(problem.folds)
        self.cv_results_ = build_cv_results(history, problem)
        metrics = [k.removeprefix("rank_test_") for k in self.cv_results_ if k.startswith("rank_")]
        self.multimetric_ = metrics != [DEFAULT_METRIC_NAME]
        has_one_scorer = list(problem.scorers) == [DEFAULT_METRIC_NAME]
        self.scorer_ = problem.scorers[DEFAULT_METRIC_NAME] if has_one_scorer else problem.scorers
        if self.multimetric_:
            self._check_refit_metric(metrics)
        if self.refit or not self.multimetric_:
            self._select_best_trial(history)

    def _select_best_trial(self, history: History) -> None:
        if callable(self.refit):
            index = self.refit(self.cv_results_)
            check_integer("The index that refit returns", index, 0, len(history.trials) - 1)
            self.best_index_ = int(index)
        else:
            self.best_index_ = history.best_index
            self.best_score_ = np.float64(history.require_best().score)
        self.best_params_ = self.cv_results_["params"][self.best_index_]

    def _resolve_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if self.random_state is None and self.store is not None:
            return 0  # a search resumes only with the seed that it started with
        return int(create_rng(self.random_state, is_stored=False).integers(2**31))

    def _check_params(self) -> None:
        is_valid = isinstance(self.error_score, Real) or self.error_score == "raise"
        check_parameter("error_score", self.error_score, is_valid, "a number or 'raise'")
        if isinstance(self.random_state, Integral):
            check_integer("random_state", self.random_state, 0, 2**32 - 1)

    def _check_refit_metric(self, metrics: list[str]) -> None:
        is_valid = not self.refit or callable(self.refit) or self.refit in metrics
        rule = f"one of the metrics ({', '.join(metrics)}), a function or False"
        check_parameter("refit", self.refit, is_valid, rule)
