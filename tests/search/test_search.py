import copy
import itertools
import math
import pickle

import numpy as np
import pytest
import scipy.stats

from hpopt import Grid, HpoptError, Log2, Real, Subset, Tuner, maximize, minimize
from hpopt.search import Budget, check_search
from hpopt.search.optimizer import Optimizer
from hpopt.space import Space
from hpopt.tuners import BUILT_IN, make_tuner

pytestmark = pytest.mark.filterwarnings("ignore:.*trials failed:RuntimeWarning")
LINE = {"x": Real(0, 10)}


class ScriptedTuner(Tuner):
    def __init__(self, *batches):
        self.batches = itertools.cycle(batches)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        self.told = []
        return self

    def ask(self):
        return next(self.batches)

    def tell(self, scores):
        self.told.append(scores.tolist())


def test_optimizer_skips_repeats_and_tells_failures_as_minus_infinity():
    tuner = ScriptedTuner([[0.1], [0.1], [0]], [[0.2], [0.1]], [])
    result = maximize(lambda p: 2 / p["x"], LINE, tuner=tuner, max_evals=4)
    assert [trial.params["x"] for trial in result.trials] == [1, 0, 2]
    assert tuner.told == [[2, 2, -math.inf], [1, 2]]
    assert result.trials[1].error.startswith("ZeroDivisionError")
    assert (result.stop_reason, result.method) == ("the tuner finished", "ScriptedTuner")


def test_optimizer_stops_tuner_that_only_repeats():
    assert "only repeated" in maximize(lambda p: 0, LINE, tuner=ScriptedTuner([[0.5]])).stop_reason


@pytest.mark.parametrize("batch", [[[1.5]], [[math.nan]], [0.5], [[0.1, 0.2]], [{"x": 1}], None])
def test_invalid_batch_error_names_tuner(batch):
    with pytest.raises(HpoptError, match=r"ScriptedTuner.ask\(\) must return rows of 1 "):
        maximize(lambda p: 0, LINE, tuner=ScriptedTuner(batch))


def test_maximize_reports_most_frequent_error():
    result = maximize(lambda p: p["x"], {"x": [math.nan, -5, None]})
    assert result.best_score == -5
    assert [trial.error is None for trial in result.trials] == [False, True, False]
    with pytest.raises(HpoptError, match=r"All 3 trials failed.*2 of them.*ValueError"):
        maximize(lambda p: math.log(p["x"]), {"x": [math.nan, -1, -2]})


def test_keyboard_interrupt_is_propagated():
    def raise_interrupt(params):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        maximize(raise_interrupt, LINE)


def test_minimize_reports_objective_values():
    result = minimize(lambda p: (p["x"] - 3.3) ** 2 + 1, LINE, random_state=0)
    assert result.best_params["x"] == pytest.approx(3.3, abs=0.01)
    assert result.best_score == min(trial.score for trial in result.trials) >= 1
    assert len(pickle.loads(pickle.dumps(result)).trials) == 200


def test_patience_stops_inside_batch():
    result = maximize(lambda p: min(p["x"], 7), {"x": range(100)}, patience=5)
    assert (len(result.trials), result.stop_reason) == (13, "no improvement in 5 evaluations")


def test_max_seconds_drops_unevaluated_trials():
    optimizer = Optimizer(LINE, tuner="grid", max_seconds=60)
    for trial in optimizer.ask()[1:4:2]:
        optimizer.tell(trial.number, trial.params["x"])
    optimizer.clock.advance_to(61)
    assert optimizer.ask() == []
    history = optimizer.get_history()
    assert [trial.params["x"] for trial in history.trials] == [1, 3]
    assert (history.best_index, history.stop_reason) == (1, "reached max_seconds=60")


@pytest.mark.parametrize("name", BUILT_IN)
def test_max_seconds_alone_ends_search(name):
    result = maximize(lambda p: p["x"], LINE, tuner=name, max_seconds=1e-9)
    assert (len(result.trials), "seconds" in result.stop_reason) == (1, True)


def test_maximize_does_not_mutate_arguments():
    space, tuner, rng = {"x": [1, 2], "y": Real(0, 1)}, make_tuner("ga"), np.random.default_rng(0)
    before = copy.deepcopy((space, vars(tuner), rng.bit_generator.state))
    result = maximize(lambda p: p.pop("x"), space, tuner=tuner, random_state=rng)
    assert (space, vars(tuner), rng.bit_generator.state) == before
    assert result.best_params["x"] == 2


def test_ties_select_plateau_center_or_first_list_item():
    def is_on_plateau(params):
        return 2 <= params["x"] <= 6 and 5 <= params["y"] <= 9

    ranges = {"x": Real(0, 10), "y": Real(0, 10)}
    assert maximize(is_on_plateau, ranges, tuner="grid").best_params == {"x": 4, "y": 7}
    assert maximize(is_on_plateau, {"x": range(11), "y": range(11)}).best_params == {"x": 2, "y": 5}
    assert maximize(lambda p: p["x"] >= 6, LINE, tuner="grid").best_params == {"x": 8}
    best_params = maximize(is_on_plateau, ranges, random_state=0).best_params
    assert best_params == pytest.approx({"x": 4, "y": 7}, abs=1)


def test_ties_select_smallest_subset():
    result = maximize(lambda p: {1, 3} <= set(p["s"]), {"s": Subset(4)}, tuner="random")
    assert result.best_params == {"s": (1, 3)}


@pytest.mark.parametrize(
    ("spec", "tuner", "budget", "planned"),
    [
        ({"a": range(30), "b": range(30)}, make_tuner("auto"), Budget(), 900),
        (LINE, make_tuner("auto"), Budget(), 200),
        ({"s": Subset(30)}, make_tuner("auto"), Budget(), 500),
        (LINE, make_tuner("random"), Budget(max_seconds=5), None),
        (LINE, make_tuner("random"), Budget(10**9, max_seconds=5), None),
        ({"a": [1, 2]}, make_tuner("auto"), Budget(10**9), 2),
        (LINE, make_tuner("ga", population=100, generations=30), Budget(), 3100),
        (LINE, make_tuner("pso", particles=100, iterations=30), Budget(50), 50),
    ],
)
def test_check_search_returns_planned_evaluations(spec, tuner, budget, planned):
    assert check_search(Space(spec), tuner, budget) == planned


@pytest.mark.parametrize(
    ("spec", "tuner", "budget", "size"),
    [
        ({name: range(1000) for name in "abcd"}, "auto", Budget(), "1,000,000,000,000 points"),
        ({"C": Log2(0, 1)}, Grid(step=1e-12), Budget(100), "1,000,000,000,00. points"),
        ({"s": Subset(5000)}, "grid", Budget(), r"1.4e\+1505 points"),
        (LINE, "random", Budget(10**12), "1,000,000,000,000 evaluations"),
        (LINE, make_tuner("ga", population=10, generations=10**9 - 1), Budget(), "10,000,000,000"),
    ],
)
def test_check_search_rejects_oversized_search(spec, tuner, budget, size):
    with pytest.raises(HpoptError, match=size):
        check_search(Space(spec), make_tuner(tuner), budget)


@pytest.mark.parametrize(
    "option",
    [
        {"max_evals": 0},
        {"max_evals": 2.5},
        {"max_seconds": -1},
        {"patience": True},
        {"random_state": "a"},
    ],
)
def test_maximize_rejects_invalid_options(option):
    with pytest.raises(HpoptError, match="must be"):
        maximize(lambda p: 0, LINE, **option)


@pytest.mark.parametrize("tuner", ["auto", "random", "ga", "pso"])
def test_search_ends_for_distribution_with_few_values(tuner):
    space = {"x": scipy.stats.poisson(3)}
    result = minimize(lambda p: p["x"], space, tuner=tuner, max_evals=50, random_state=0)
    assert result.best_score == 0
    assert "only repeated" in result.stop_reason


def test_maximize_warns_once_about_failed_trials():
    with pytest.warns(RuntimeWarning, match="41 of 50 trials failed") as records:
        result = maximize(lambda p: math.sqrt(p["x"] - 41), {"x": range(50)})
    assert (len(records), result.best_params) == (1, {"x": 49})


@pytest.mark.parametrize(("error", "expected_calls"), [(KeyError("typo"), 8), (OSError("x"), 25)])
def test_maximize_raises_early_if_every_call_raises(error, expected_calls):
    calls = []

    def raise_error(params):
        calls.append(params)
        raise error

    with pytest.raises(HpoptError, match=f"all raised {type(error).__name__}"):
        maximize(raise_error, LINE)
    assert len(calls) == expected_calls
