"""A progress bar for one search, on standard error, for terminals and notebooks."""

import math
from typing import Self

lazy from tqdm import tqdm

from hpopt.search.callbacks import SearchCallback
from hpopt.trials import Trial, TrialState
from hpopt.utils.text import pluralize_noun


class ProgressBar(SearchCallback):
    """A context manager. `verbose` 1 shows the bar, and 2 adds a line per trial."""

    def __init__(
        self, verbose: int, planned_count: int | None, max_seconds: float | None, sign: int = 1
    ) -> None:
        self._verbose = verbose
        self._max_seconds = max_seconds
        self._sign = sign
        self._planned_count = planned_count
        self._best_score = -math.inf
        self._trial_count = 0

    def __enter__(self) -> Self:
        if self._verbose:
            has_total = self._planned_count or self._max_seconds
            timing = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left"
            layout = "{desc} " + (timing if has_total else "{elapsed} elapsed")
            self._bar = tqdm(total=1.0 if has_total else None, bar_format=layout, smoothing=0)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._verbose:
            if error_type is None:
                self._bar.n = self._bar.total or 0
            self._bar.close()

    def on_compile(self) -> None:
        if self._verbose:
            self._bar.set_description_str("Compiling a solver, on first use only")

    def on_trials(self, trials: list[Trial]) -> None:
        if not self._verbose:
            return
        for trial in trials:
            is_complete = trial.state is TrialState.COMPLETE
            if is_complete:
                self._best_score = max(self._best_score, self._sign * trial.score)
            if self._verbose > 1:
                result = f"{trial.score:.4g}" if is_complete else trial.error or trial.state
                self._bar.write(f"{trial.params}: {result} ({trial.seconds:.2g} s)")
        self._trial_count += len(trials)
        text = pluralize_noun(self._trial_count, "trial")
        if self._best_score > -math.inf:
            text += f", best score {self._sign * self._best_score:.4g}"
        self._bar.set_description_str(text, refresh=False)
        fraction = max(
            self._trial_count / (self._planned_count or math.inf),
            trials[-1].elapsed / (self._max_seconds or math.inf),
        )
        self._bar.update(max(0.0, min(fraction, 1.0) - self._bar.n))
