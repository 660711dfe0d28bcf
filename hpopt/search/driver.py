"""The one driver behind `SearchCV`, `maximize` and experiments."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from hpopt.evaluation.evaluator import Batch, Evaluator
from hpopt.evaluation.objective import ObjectiveEvaluator, ObjectiveProblem
from hpopt.evaluation.resources import Resources
from hpopt.search.budget import Budget
from hpopt.search.callbacks import SearchCallback
from hpopt.search.history import History
from hpopt.search.optimizer import Optimizer
from hpopt.space import Space
from hpopt.store.trial_storage import TrialStorage
from hpopt.trials import Params
from hpopt.tuners import Tuner
from hpopt.utils.validation import check_choice, check_parameter, is_real
lazy from hpopt.evaluation.cross_validation import CrossValidationEvaluator
lazy from hpopt.evaluation.problem import Problem
lazy from hpopt.evaluation.pruning import PruningEvaluator
lazy from hpopt.search.strategy import bind_cost_model, choose_pruner

PRUNERS = ("auto", "racing", "halving", None)


@dataclass(frozen=True)
class SearchOptions:
    """How to search. The fields are described by the parameters of `SearchCV`."""

    tuner: Tuner
    budget: Budget
    seed: int | np.random.Generator
    resources: Resources
    trial_seconds: float | None = None
    direction: str = "maximize"
    initial_params: Sequence[Params] | None = None
    pruner: str | None = None

    def __post_init__(self) -> None:
        seconds = self.trial_seconds
        is_valid = seconds is None or seconds == np.inf or (is_real(seconds) and seconds > 0)
        check_parameter("trial_seconds", seconds, is_valid, "a number > 0")
        check_choice("pruner", self.pruner, PRUNERS)


class SearchInterrupt(KeyboardInterrupt):
    """Ctrl-C during a search. `history` has the trials that had finished."""

    history: History


def run_search(
    problem: Problem | ObjectiveProblem,
    space: Space,
    options: SearchOptions,
    storage: TrialStorage | None,
    callback: SearchCallback,
) -> History:
    """Ask, evaluate and tell until the search ends, resuming or extending what `storage` has."""
    tuner = options.tuner
    if storage is not None and storage.is_format_1:  # it predates cost models and pruning
        options = replace(options, pruner=None if options.pruner == "auto" else options.pruner)
    elif not isinstance(problem, ObjectiveProblem):
        tuner = bind_cost_model(tuner, problem, space)
    with _create_evaluator(problem, space, options, callback) as evaluator:
        optimizer = Optimizer(
            space,
            options.direction,
            tuner=tuner,
            **asdict(options.budget),
            initial_params=options.initial_params,
            random_state=options.seed,
            store=storage,
            callback=callback,
        )
        try:
            while pending := optimizer.update_pending():
                numbers = {trial.number for trial in pending}
                batch = Batch(
                    optimizer.batch,
                    numbers,
                    optimizer.clock,
                    optimizer.should_stop,
                    optimizer.is_stop_requested,
                    optimizer.earlier_trials,
                )
                for trials in evaluator.evaluate_batch(batch):
                    optimizer.record_trials(trials)
        except KeyboardInterrupt as error:
            interrupt = SearchInterrupt()
            interrupt.history = replace(optimizer.get_history(), stop_reason="interrupted")
            raise interrupt.with_traceback(error.__traceback__) from None
        return replace(optimizer.get_history(), warnings=tuple(evaluator.warnings))


def _create_evaluator(
    problem: Problem | ObjectiveProblem,
    space: Space,
    options: SearchOptions,
    callback: SearchCallback,
) -> Evaluator:
    limits = options.resources, options.trial_seconds
    if isinstance(problem, ObjectiveProblem):
        return ObjectiveEvaluator(problem, *limits)
    pruner = options.pruner
    if pruner == "auto":
        pruner = choose_pruner(problem, space, options.tuner)
    if pruner is None:
        return CrossValidationEvaluator(problem, *limits, callback.on_compile)
    rng = np.random.default_rng(copy.deepcopy(options.seed))
    return PruningEvaluator(problem, *limits, callback.on_compile, space, pruner == "halving", rng)
