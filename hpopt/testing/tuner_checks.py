"""Contract checks for tuners, which the author of a plug-in can run.

Call `check_tuner(MyTuner())`, or parametrize a test over `CHECKS`. Each check takes a tuner and
raises AssertionError if the tuner violates the contract.
"""

import io
import logging
import math
import pickle
import random
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
lazy from scipy import stats

from hpopt.optimize import Result, maximize
from hpopt.space import Integer, Log2, Real, Space, Subset
from hpopt.trials import Params
from hpopt.tuners import Tuner, make_tuner

__all__ = ["CHECKS", "check_tuner"]

_SPACE_2D = {"x": Real(-1, 1), "y": Log2(-4, 4)}


def _compute_paraboloid(params: Params) -> float:
    return -((params["x"] - 0.3) ** 2) - (math.log2(params["y"]) / 4 + 0.4) ** 2


def _run_search(
    tuner: Tuner,
    objective: Callable[[Params], float] = _compute_paraboloid,
    space: Any = _SPACE_2D,
    max_evals: int = 40,
) -> Result:
    return maximize(objective, space, tuner=tuner, max_evals=max_evals, random_state=0)


def _get_candidates(result: Result) -> list[Params]:
    return [trial.params for trial in result.trials]


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def check_supports_all_dimension_types(tuner: Tuner) -> None:
    space = _SPACE_2D | {
        "count": Integer(2, 4),
        "kind": ["a", None, [1]],
        "columns": Subset(3),
        "rate": stats.uniform(1, 1),
        "fixed": 7,
    }
    for params in _get_candidates(_run_search(tuner, space=space)):
        is_in_space = (
            params.keys() == space.keys()
            and -1 <= params["x"] <= 1
            and 2**-4 <= params["y"] <= 2**4
            and params["count"] in (2, 3, 4)
            and params["kind"] in ("a", None, [1])
            and set() < set(params["columns"]) <= {0, 1, 2}
            and 1 <= params["rate"] <= 2
            and params["fixed"] == 7
        )
        _require(is_in_space, f"The tuner proposed {params}, which is outside the space.")


def check_supports_alternatives(tuner: Tuner) -> None:
    space = [{"kind": "line", "x": Real(-1, 1)}, {"kind": "plane"} | _SPACE_2D]
    candidates = _get_candidates(_run_search(tuner, lambda params: -abs(params["x"]), space))
    names = {(params["kind"], "y" in params) for params in candidates}
    _require(
        names == {("line", False), ("plane", True)}, "The tuner did not evaluate every alternative."
    )


def check_respects_budget(tuner: Tuner) -> None:
    for budget in (1, 2, 7):
        candidates = _get_candidates(_run_search(tuner, max_evals=budget))
        distinct = {Space.make_candidate_key(params) for params in candidates}
        _require(
            len(distinct) == len(candidates) <= budget,
            f"Trials are duplicated or exceed max_evals={budget}.",
        )


def check_terminates_in_finite_space(tuner: Tuner) -> None:
    for space, size in [({"a": [1, 2, 3], "b": Integer(1, 3)}, 9), ({"a": 1}, 1), ({}, 1)]:
        result = _run_search(tuner, lambda params: params.get("a", 0), space, max_evals=50)
        _require(len(result.trials) <= size, f"More than {size} trials in {space}.")


def check_handles_degenerate_scores(tuner: Tuner) -> None:
    objectives: list[Callable[[Params], float]] = [
        lambda params: 0.0,
        lambda params: _compute_paraboloid(params) - 1e9,
        lambda params: _compute_paraboloid(params) if params["x"] > -0.2 else math.nan,
        lambda params: math.copysign(math.inf, params["x"]) if params["y"] > 1 else 0.0,
    ]
    for objective in objectives:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* trials failed")
            result = _run_search(tuner, objective)
        max_score = np.nanmax([trial.score for trial in result.trials])
        _require(result.best_score == max_score, "best_score is not the maximum score.")


def check_is_deterministic(tuner: Tuner) -> None:
    """Check that a seed determines the trials, also after pickling. Resuming requires this."""
    expected = _get_candidates(_run_search(tuner))
    for instance in (tuner, pickle.loads(pickle.dumps(tuner))):
        _require(
            _get_candidates(_run_search(instance)) == expected,
            "One seed gave different trials. Draw only from self.rng, and keep state only on self.",
        )


def check_has_no_side_effects(tuner: Tuner) -> None:
    def get_global_state() -> bytes:
        root = logging.getLogger()
        generators = random.getstate(), np.random.get_state()  # noqa: NPY002
        return pickle.dumps((generators, root.level, [id(handler) for handler in root.handlers]))

    state_before = get_global_state()
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        _run_search(tuner)
    _require(
        get_global_state() == state_before,
        "The tuner changed a global random generator or the logging configuration.",
    )
    _require(not output.getvalue(), f"The tuner printed {output.getvalue()!r:.80}.")


def check_maximizes_score(tuner: Tuner) -> None:
    """Check that the tuner approaches a smooth maximum about as well as random search."""
    best = _run_search(tuner, max_evals=100).best_score
    _require(best > -0.1, f"The best of 100 trials scored {best:.3g}; expected > -0.1.")


CHECKS: list[Callable[[Tuner], None]] = [
    check_supports_all_dimension_types,
    check_supports_alternatives,
    check_respects_budget,
    check_terminates_in_finite_space,
    check_handles_degenerate_scores,
    check_is_deterministic,
    check_has_no_side_effects,
    check_maximizes_score,
]


def check_tuner(tuner: str | Tuner | type[Tuner]) -> None:
    """Run every check in `CHECKS`.

    Parameters
    ----------
    tuner : str, Tuner or subclass of Tuner

    Raises
    ------
    AssertionError
        If the tuner violates the contract.
    """
    for check in CHECKS:
        check(make_tuner(tuner))
