import pytest

from hpopt.experiment.selection import mark_chosen_results
from hpopt.store.records import (
    DataRecord,
    HeldOutResult,
    RunRecord,
    SearchRecord,
    SplitRecord,
    Variant,
)


def make_search(model, tuning_score, split=0, heldout_score=0.5, error=None):
    heldout = HeldOutResult(heldout_score, [0], 0.0)
    return SearchRecord("d", split, model, "ga", [], {}, tuning_score, 0, "", "ga", heldout, error)


@pytest.mark.parametrize(
    ("searches", "expected_model"),
    [
        ([make_search("a", 0.7, heldout_score=1), make_search("b", 0.8)], "b"),
        ([make_search("a", 0.7), make_search("b", 0.6), make_search("b", 0.9, split=1)], "a"),
        ([make_search("a", 0.7), make_search("b", 0.7)], "a"),
        ([make_search("a", None), make_search("b", -5.0)], "b"),
        ([make_search("a", 0.9, error="failed"), make_search("b", 0.1)], "b"),
        ([make_search("a", 0.9, split=1)], None),
    ],
    ids=["not held-out", "final split", "tie", "untuned", "error", "unfinished"],
)
def test_mark_chosen_results_uses_final_tuning_score(searches, expected_model):
    data = [DataRecord("d", "", "outer folds", ["x"], [0], [], [])]
    splits = [SplitRecord("d", 0, 0, 1, [], True), SplitRecord("d", 1, 0, 1, [0], False)]
    models = [Variant("a"), Variant("b")]
    run = RunRecord("", "", "accuracy", {}, 4, models, [Variant("ga")], data, splits, searches)
    assert mark_chosen_results(run).chosen.get("d", [None])[0] == expected_model
