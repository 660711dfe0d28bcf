"""The state of one search: its tuner, budget, trials and storage."""

import copy
import math
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.search.budget import Budget, check_search, resolve_max_evals
from hpopt.search.callbacks import SearchCallback
from hpopt.search.history import History, select_best_index
from hpopt.space import Space
from hpopt.store.trial_storage import Stage, TrialStorage
from hpopt.trials import Clock, Params, PendingTrial, Trial
from hpopt.tuners import Tuner
from hpopt.tuners.auto import Auto, choose_format_1_tuner
from hpopt.utils.validation import MAX_EVALUATIONS, InvalidParameterError, check_parameter

_MAX_REPEATED_BATCHES = 1000
_MAX_REPEATED_POINTS = 5000  # plus 20 per trial, so that a last untried candidate is still found


class SearchState:
    """Proposes numbered trials, each candidate once and never past the budget.

    A search that has been extended has one stage per budget. Each stage starts a new copy of the
    tuner, which observes the earlier trials. All stages but the last only replay stored trials.
    """

    def __init__(
        self,
        space: Space,
        tuner: Tuner,
        budget: Budget,
        initial_params: Sequence[Params] | None,
        rng: np.random.Generator,
        sign: int,
        storage: TrialStorage | None,
        callback: SearchCallback,
    ) -> None:
        self._space = space
        self._space_size = space.size
        self._sign = sign
        self._storage = storage
        self._callback = callback
        check_search(space, tuner, budget)
        self._initial_params = _check_initial_params(space, initial_params)
        stages = [Stage(astuple(budget))]
        if storage is not None:
            max_evals = resolve_max_evals(space, tuner, budget) or MAX_EVALUATIONS
            stages = storage.update_stages(astuple(budget), max_evals)
        self._stored_end = 0 if storage is None else storage.stored_end

        self.batch: list[PendingTrial] = []
        """The trials that were last proposed together, including those loaded from storage."""
        self.earlier_trials: list[Trial] = []
        """Those of all earlier batches, in the order proposed."""
        self._pending: dict[int, PendingTrial] = {}
        self._trials: dict[int, Trial] = {}
        self._points: dict[int, np.ndarray] = {}
        self._scores: dict[Hashable, float] = {}
        self._proposed_count = 0
        self._best_score = -math.inf
        self._trials_since_best = 0
        self._has_score = False
        self._is_finished = False
        self._stop_reason = "the search has not finished"
        self._start_stage(stages[0], tuner, rng)
        self.clock = Clock()  # after the tuner's imports
        self._steps = self._run_stages(stages, tuner, rng)

    def record_trials(self, trials: list[Trial]) -> None:
        """Record finished trials that were pending, storing all of them or none."""
        if self._storage is not None:
            self._storage.save_trials(trials)
        self._add_trials(trials)

    def should_stop(self) -> bool:
        """Return whether to drop the pending trials. A search with no score yet continues."""
        return self._has_score and self.is_stop_requested()

    def is_stop_requested(self) -> bool:
        """Return whether max_seconds or a callback ends the search, after its stored trials."""
        if self._proposed_count < self._stored_end:
            return False
        return self._is_out_of_time() or self._callback.should_stop()

    def get_history(self) -> History:
        numbers = sorted(self._trials)
        trials = [self._trials[number] for number in numbers]
        best_index = None
        if trials:
            scores = self._sign * np.array([trial.score for trial in trials])
            best_index = select_best_index(self._space, self._get_points(numbers), scores)
        return History(
            trials, best_index, self._stop_reason, self._tuner.method, self.clock.elapsed
        )

    def update_pending(self) -> list[PendingTrial]:
        """Return the pending trials, proposing a batch if there are none."""
        if self.should_stop():
            self._pending.clear()
        if not self._pending:
            next(self._steps, None)
        return list(self._pending.values())

    def _get_points(self, numbers: list[int]) -> np.ndarray:
        return np.array([self._points[number] for number in numbers])

    def _start_stage(self, stage: Stage, tuner: Tuner, rng: np.random.Generator) -> None:
        self._budget = Budget(*stage.budget)
        self._replay_end = stage.end
        max_evals = resolve_max_evals(self._space, tuner, self._budget)
        if self._storage is not None and self._storage.is_format_1 and isinstance(tuner, Auto):
            tuner = choose_format_1_tuner(self._space, max_evals)
        self._tuner = copy.deepcopy(tuner)
        self._max_evals = max_evals or MAX_EVALUATIONS
        self._is_unbounded = self._tuner.plan(self._space, max_evals) is None
        self._tuner.start(self._space, max_evals, copy.deepcopy(rng))

    def _run_stages(
        self, stages: list[Stage], tuner: Tuner, rng: np.random.Generator
    ) -> Iterator[None]:
        """Run the search to its end, yielding whenever there are pending trials."""
        for index, stage in enumerate(stages):
            if index:
                self._start_stage(stage, tuner, rng)
            if self._initial_params:
                points = self._space.encode(self._initial_params)
                yield from self._score_candidates(self._initial_params, points)
            self._stop_reason = self._get_stop_reason() or (yield from self._run_tuner())
            self._proposed_count = stage.end or self._proposed_count
        self._is_finished = True

    def _run_tuner(self) -> Generator[None, None, str]:
        """Alternate between the tuner and the evaluation, and return the stop reason."""
        tuner = self._tuner
        if self.earlier_trials:
            points = self._get_points([trial.number for trial in self.earlier_trials])
            tuner.observe(points, np.array(list(self._scores.values())))
        repeated_batches = repeated_points = 0
        while len(points := _check_points(tuner.ask(), tuner, self._space)):
            previous_count = len(self._trials)
            scores = yield from self._score_candidates(self._space.decode(points), points)
            if reason := self._get_stop_reason():
                return reason
            has_new_trials = len(self._trials) > previous_count
            repeated_batches = 0 if has_new_trials else repeated_batches + 1
            repeated_points = 0 if has_new_trials else repeated_points + len(points)
            if self._is_unbounded and (
                repeated_batches == _MAX_REPEATED_BATCHES
                or repeated_points > _MAX_REPEATED_POINTS + 20 * previous_count
            ):
                return "the tuner proposed only repeated candidates"
            tuner.tell(scores)
        return tuner.stop_reason or "the tuner finished"

    def _score_candidates(
        self, candidates: list[Params], points: np.ndarray
    ) -> Generator[None, None, np.ndarray]:
        """Return each candidate's score: -inf if it failed, or if the budget did not reach it."""
        keys = [self._space.make_candidate_key(candidate) for candidate in candidates]
        first_indices: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            if key not in self._scores:
                first_indices.setdefault(key, index)
        new_indices = list(first_indices.values())
        while new_indices and (count := self._get_remaining_evaluations()):
            indices, new_indices = new_indices[:count], new_indices[count:]
            self._propose_batch([candidates[index] for index in indices], points[indices])
            if self._pending:
                yield
            self._update_scores([keys[index] for index in indices])
        return np.array([self._scores.get(key, -math.inf) for key in keys])

    def _propose_batch(self, candidates: list[Params], points: np.ndarray) -> None:
        numbers = range(self._proposed_count, self._proposed_count + len(candidates))
        self._proposed_count = numbers.stop
        self.batch = list(map(PendingTrial, numbers, candidates, strict=True))
        self._points.update(zip(numbers, points, strict=True))
        self._pending = {trial.number: trial for trial in self.batch}
        if self._storage is not None and (stored := self._storage.load_matching_trials(self.batch)):
            self.clock.advance_to(max(trial.elapsed for trial in stored))
            self._add_trials(stored)
        if self._replay_end is not None:
            self._pending.clear()

    def _add_trials(self, trials: list[Trial]) -> None:
        for trial in trials:
            del self._pending[trial.number]
            self._trials[trial.number] = trial
            self._has_score = self._has_score or not math.isnan(trial.score)
        self._callback.on_trials(trials)

    def _update_scores(self, keys: list[Hashable]) -> None:
        """Take in the batch in the order proposed, which does not depend on the workers."""
        pruned_scores = {}
        for key, pending in zip(keys, self.batch, strict=True):
            if (trial := self._trials.get(pending.number)) is None:
                continue
            self.earlier_trials.append(trial)
            score = -math.inf if math.isnan(trial.score) else self._sign * trial.score
            self._scores[key] = score
            self._trials_since_best = 0 if score > self._best_score else self._trials_since_best + 1
            self._best_score = max(self._best_score, score)
            if trial.pruned_score is not None:
                pruned_scores[key] = trial.pruned_score
        below_best = math.nextafter(self._best_score, -math.inf)
        self._scores |= {key: min(score, below_best) for key, score in pruned_scores.items()}

    def _is_out_of_time(self) -> bool:
        max_seconds = self._budget.max_seconds
        if max_seconds is None or self._proposed_count < max(self._stored_end, 1):
            return False
        return self.clock.elapsed >= max_seconds

    def _get_remaining_evaluations(self) -> int:
        if self._is_out_of_time() or self.should_stop():
            return 0
        remaining = self._max_evals - len(self._trials)
        if self._budget.patience is not None:
            remaining = min(remaining, self._budget.patience - self._trials_since_best)
        if self._replay_end is not None:
            remaining = min(remaining, self._replay_end - self._proposed_count)
        return max(remaining, 0)

    def _get_stop_reason(self) -> str | None:
        count = len(self._trials)
        if count >= self._space_size:
            return f"evaluated all {count:,} candidates"
        if count >= self._max_evals:
            return self._tuner.stop_reason or f"reached max_evals={count}"
        if self._trials_since_best >= (self._budget.patience or math.inf):
            return f"no improvement in {self._trials_since_best:,} evaluations"
        if self._is_out_of_time():
            return f"reached max_seconds={self._budget.max_seconds}"
        if self._proposed_count == self._replay_end:
            return "the budget was extended"
        return "a callback requested the stop" if self.should_stop() else None


def _check_initial_params(space: Space, initial_params: Any) -> list[Params]:
    if initial_params is None:
        return []
    is_list = isinstance(initial_params, list | tuple)
    check_parameter("initial_params", initial_params, is_list, "a list of dicts")
    try:
        return [space.complete_params(params) for params in initial_params]
    except HpoptError as error:
        raise InvalidParameterError(f"initial_params: {error}", "initial_params") from None


def _check_points(batch: Any, tuner: Tuner, space: Space) -> np.ndarray:
    try:
        points = np.array(batch, dtype=float, ndmin=1)
    except TypeError, ValueError:
        points = np.array([math.nan])
    is_valid = points.shape[1:] == (space.width,) and ((points >= 0) & (points <= 1)).all()
    if len(points) and not is_valid:
        raise HpoptError(
            f"{type(tuner).__name__}.ask() must return rows of {space.width} numbers from 0 to 1, "
            f"or an empty list when it has finished, got {batch!r:.200}."
        )
    return points
