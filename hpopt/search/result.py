"""The result of optimizing a function."""

from dataclasses import dataclass, field

from hpopt.search.history import History
from hpopt.space import Space
from hpopt.trials import Params, Trial
lazy from hpopt.report import render_html_summary


@dataclass(frozen=True)
class Result:
    """What `maximize` or `minimize` found. Scores are the objective's own values.

    Attributes
    ----------
    best_params : dict
    best_score : float
    trials : list of Trial
        In the order proposed.
    stop_reason : str
    method : str
        The tuner that ran.
    seconds : float
    space : Space
    direction : {"maximize", "minimize"}
    """

    best_params: Params
    best_score: float
    trials: list[Trial] = field(repr=False)
    stop_reason: str
    method: str
    seconds: float
    space: Space = field(repr=False)
    direction: str

    @classmethod
    def from_history(cls, history: History, space: Space, direction: str) -> Result:
        best = history.require_best()
        summary = history.stop_reason, history.method, history.seconds
        return cls(best.params, best.score, history.trials, *summary, space, direction)

    def _repr_html_(self) -> str:
        return render_html_summary(self)
