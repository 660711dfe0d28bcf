import pytest

from hpopt.cli.console import PlainConsole
from hpopt.cli.progress import HEARTBEAT_SECONDS, ProgressDisplay
from hpopt.experiment.deadline import REPORT_SECONDS, Deadline
from hpopt.experiment.forecast import ExpectedSearch
from hpopt.store.records import HeldOutResult, SearchRecord
from hpopt.trials import Trial


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    return now


def test_piped_output_repeats_stage_at_each_heartbeat(clock, capsys):
    progress = ProgressDisplay(PlainConsole(), Deadline(start=0.0))
    progress.on_stage("Making the folds")
    for second in range(2 * HEARTBEAT_SECONDS + 1):
        clock[0] = second
        progress.refresh_output()
    expected = ["[0:00:10] Making the folds", "[0:00:20] Making the folds"]
    assert capsys.readouterr().out.splitlines() == expected


def start_first_search(limit, final_fit_count=0):
    progress = ProgressDisplay(PlainConsole(), Deadline(limit, start=0.0))
    searches = dict.fromkeys(range(3), ExpectedSearch("svm", 40))
    progress.on_plan("accuracy", searches, final_fit_count)
    progress.on_search_start(0, "svm")
    progress.on_trials(0, [Trial({}, 0.5), *[Trial({}, float("nan"), pruned_score=0.9)] * 19])
    return progress


@pytest.mark.parametrize(
    ("limit", "expected"),
    [(3600, f"at least 0:00:{50 + REPORT_SECONDS:.0f}"), (40, "about 0:00:30")],
)
def test_estimate_from_trials_is_lower_bound(limit, expected, clock, capsys):
    progress = start_first_search(limit)
    clock[0] = 10
    progress.refresh_output()
    assert (
        f"20 of 120 trials, {expected} left. svm, best tuning score 50" in capsys.readouterr().out
    )


def test_estimate_uses_finished_search_and_covers_final_fits(clock, capsys):
    progress = start_first_search(3600, final_fit_count=4)
    clock[0] = 80
    progress.on_trials(0, [Trial({}, 0.5)] * 20)
    clock[0] = 100
    heldout = HeldOutResult(0.5, [], fit_seconds=10)
    progress.on_search_end(
        0, SearchRecord("", 0, "", "", [Trial({}, 0)], {}, 0, 0, "", "", heldout)
    )
    progress.on_search_start(1, "svm")
    progress.on_trials(1, [Trial({}, 0.5)] * 39)  # the last trial is the slow one
    clock[0] = 110
    progress.refresh_output()
    assert f"about 0:03:{50 + REPORT_SECONDS:.0f} left" in capsys.readouterr().out
