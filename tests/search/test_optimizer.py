"""Ask and tell, initial candidates, storage and extension, and parallel objectives."""

import math
import os
import time
from contextlib import contextmanager

import pytest

from hpopt import HpoptError, Integer, Optimizer, Real, TrialState, maximize, minimize
from hpopt.evaluation import dispatch
from hpopt.trials import Clock
from hpopt.tuners import RandomSearch

SPACE = {"x": Real(0, 10), "n": Integer(1, 1000, log=True), "fixed": "a"}
TUNERS = ["auto", "gp", "grid", "random", "ga", "pso", "zoom", "tpe"]


def compute_loss(params):
    return (params["x"] - 3) ** 2 + abs(math.log(params["n"] / 30))


def run_optimizer(optimizer, max_tells=math.inf):
    told = []
    while trials := optimizer.ask():
        for trial in reversed(trials):
            if len(told) == max_tells:
                return told
            optimizer.tell(trial.number, compute_loss(trial.params))
            told.append(trial.params)
    return told


def get_outcomes(result):
    return [(trial.number, trial.params, trial.score) for trial in result.trials]


@pytest.mark.parametrize("tuner", TUNERS)
def test_optimizer_matches_minimize_in_any_tell_order(tuner):
    options = {"tuner": tuner, "max_evals": 20, "random_state": 1}
    optimizer = Optimizer(SPACE, direction="minimize", **options)
    run_optimizer(optimizer)
    actual, expected = optimizer.get_result(), minimize(compute_loss, SPACE, **options)
    assert get_outcomes(actual) == get_outcomes(expected)
    assert (actual.best_params, actual.stop_reason) == (expected.best_params, expected.stop_reason)


def test_ask_repeats_only_untold_trials():
    optimizer = Optimizer({"x": [1, 2, 3]})
    first, *others = optimizer.ask()
    optimizer.tell(first.number, None)
    assert optimizer.ask() == others
    optimizer.tell(others[0].number, 5)
    assert [trial.state for trial in optimizer.get_result().trials] == ["failed", "complete"]


@pytest.mark.parametrize(("number", "score", "name"), [(7, 1.0, "number"), (0, "high", "score")])
def test_tell_rejects_invalid_argument(number, score, name):
    optimizer = Optimizer({"x": [1, 2]})
    optimizer.ask()
    with pytest.raises(HpoptError, match=f"{name} must be"):
        optimizer.tell(number, score)
    assert len(optimizer.ask()) == 2


def test_optimizer_resumes_from_store_while_previous_one_is_open(tmp_path):
    options = {"direction": "minimize", "tuner": "ga", "max_evals": 30}
    interrupted = Optimizer(SPACE, **options, store=tmp_path)
    run_optimizer(interrupted, max_tells=13)
    resumed = Optimizer(SPACE, **options, store=tmp_path)
    assert len(run_optimizer(resumed)) == 17
    expected = minimize(compute_loss, SPACE, tuner="ga", max_evals=30, random_state=0)
    assert get_outcomes(resumed.get_result()) == get_outcomes(expected)


@pytest.mark.parametrize("tuner", TUNERS)
def test_larger_budget_keeps_stored_trials_and_evaluates_only_new_ones(tuner, tmp_path):
    def run_with_budget(max_evals, max_tells=math.inf):
        optimizer = Optimizer(SPACE, "minimize", tuner=tuner, max_evals=max_evals, store=tmp_path)
        return len(run_optimizer(optimizer, max_tells)), get_outcomes(optimizer.get_result())

    _, first = run_with_budget(12)
    count, second = run_with_budget(40, max_tells=5)
    assert (count, second[:12]) == (5, first)
    count, third = run_with_budget(30)
    assert (count, third[:17], len(third)) == (13, second, 30)
    assert run_with_budget(30) == (0, third)
    with pytest.raises(HpoptError, match="has 30 trials, and max_evals is 29"):
        run_with_budget(29)


def test_store_rejects_changed_objective(tmp_path):
    maximize(lambda p: p["x"], SPACE, max_evals=3, store=tmp_path)
    with pytest.raises(HpoptError, match="objective"):
        maximize(lambda p: -p["x"], SPACE, max_evals=3, store=tmp_path)


@pytest.mark.parametrize("tuner", TUNERS)
def test_initial_params_run_first_and_count_toward_budget(tuner):
    initial = {"x": 3.0000000000001, "n": 30}
    result = minimize(compute_loss, SPACE, tuner=tuner, max_evals=9, initial_params=[initial] * 2)
    assert result.trials[0].params == result.best_params == initial | {"fixed": "a"}
    assert len(result.trials) == 9


@pytest.mark.parametrize("initial_params", [{"x": 1, "n": 1}, [{"x": 11, "n": 1}], [{"x": 1}]])
def test_invalid_initial_params_are_rejected(initial_params):
    with pytest.raises(HpoptError, match="initial_params"):
        Optimizer(SPACE, initial_params=initial_params)


def test_n_jobs_runs_objective_in_processes_with_same_trials():
    def compute_square(params):
        return params["x"] ** 2

    options = {"tuner": "pso", "max_evals": 20, "random_state": 0}
    parallel = maximize(compute_square, SPACE, n_jobs=2, **options)
    assert get_outcomes(parallel) == get_outcomes(maximize(compute_square, SPACE, **options))
    assert maximize(lambda _: os.getpid(), {"x": [1]}, n_jobs=2).best_score != os.getpid()


def test_trial_seconds_kills_objective():
    with pytest.warns(RuntimeWarning, match="exceeded trial_seconds=1"):
        result = maximize(lambda p: time.sleep(p["x"]) or 1, {"x": [600, 0]}, trial_seconds=1)
    assert [trial.state for trial in result.trials] == [TrialState.FAILED, TrialState.COMPLETE]


def test_verbose_shows_best_score_and_remaining_time(capsys):
    minimize(lambda p: p["x"], {"x": [4, 2.5, 3]}, verbose=1)
    output = capsys.readouterr()
    assert not output.out
    assert "3 trials, best score 2.5 100%" in output.err
    assert "left" in output.err


def test_result_html_escapes_parameter_values():
    html = maximize(lambda p: 1, {"x": ["<script>"]})._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_optuna_argument_error_names_equivalent():
    with pytest.raises(TypeError, match="In place of n_trials, use max_evals"):
        maximize(compute_loss, n_trials=5)


def test_get_result_keeps_pending_trials_after_max_seconds():
    optimizer = Optimizer(SPACE, tuner="random", max_seconds=1e-6)
    first, second = optimizer.ask()[:2]
    optimizer.tell(first.number, 1)
    assert optimizer.get_result().best_score == 1
    optimizer.tell(second.number, 2)
    assert optimizer.get_result().best_score == 2


def test_resume_loads_all_stored_trials_after_max_seconds(tmp_path):
    options = {"tuner": "gp", "max_evals": 12, "max_seconds": 1000, "store": tmp_path}
    expected = run_optimizer(Optimizer(SPACE, **options))
    resumed = Optimizer(SPACE, **options)
    resumed.clock.advance_to(1000)  # as after a replay that is slower than the first run
    assert len(resumed.get_result().trials) == len(expected) == 12


def test_worker_startup_is_excluded_from_search_time(monkeypatch):
    events = []
    acquire_process, pause_timing = dispatch.acquire_process, Clock.pause_timing
    monkeypatch.setattr(
        dispatch, "acquire_process", lambda: events.append("acquire") or acquire_process()
    )

    @contextmanager
    def record_pause(clock):
        with pause_timing(clock):
            yield
        events.append("resume")

    monkeypatch.setattr(Clock, "pause_timing", record_pause)
    minimize(compute_loss, SPACE, max_evals=1, trial_seconds=60)
    assert events == ["acquire", "resume", "acquire"]


def test_ask_after_interrupted_ask_raises(monkeypatch):
    def raise_interrupt(tuner):
        raise KeyboardInterrupt

    monkeypatch.setattr(RandomSearch, "ask", raise_interrupt)
    optimizer = Optimizer(SPACE, tuner="random")
    with pytest.raises(KeyboardInterrupt):
        optimizer.ask()
    with pytest.raises(HpoptError, match="was interrupted"):
        optimizer.ask()
