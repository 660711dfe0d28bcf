import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hpopt.report.comparison import build_comparisons
from hpopt.report.summary import build_summary
from hpopt.report.summary_text import summarize_dataset
from hpopt.store.records import Variant
from hpopt.trials import Trial
from support.run_records import (
    PROTOCOLS,
    SVM,
    inject_failures,
    make_regression_run,
    make_run,
    prune_trials,
    replace_data,
)


def test_build_summary_reports_final_search_and_mean_heldout_score():
    run = make_run()
    summary = build_summary(run)
    assert (summary["format"], len(summary["results"])) == (1, 6)
    row = summary["results"][1]
    *outer, final = [s for s in run.searches if (s.model, s.tuner) == ("svm", "ga")]
    assert (row["best_params"], row["tuning_score"]) == (final.best_params, final.tuning_score)
    assert row["heldout_score"] == pytest.approx(np.mean([s.heldout.score for s in outer]))
    assert row["heldout_interval"][0] < row["heldout_score"] < row["heldout_interval"][1]
    assert [baseline["model"] for baseline in summary["baselines"]] == ["svm", "elm", None]


def test_build_summary_keeps_stored_keys_of_tests():
    summary = build_summary(make_run([SVM], ["ga", "grid"], data_names="ab"))
    assert list(summary["data"][0]["differences"][0]) == ["first", "second", "lead", "p"]
    assert list(summary["across_data"]) == ["data_sets", "mean_ranks", "friedman_p", "differences"]


def test_build_summary_reports_chosen_result_despite_lower_heldout_score():
    run = make_run(get_accuracy=lambda model, _: 0.9 if model is SVM else 0.4)
    summary = build_summary(replace(run, chosen={"toy": ("elm", "ga")}))
    chosen = [(row["model"], row["tuner"]) for row in summary["results"] if row["chosen"]]
    assert chosen == [("elm", "ga")]
    assert "is elm with" in summary["answer"][0]
    assert any(
        "worse than untuned elm, untuned svm, svm / pso and 2" in t for t in summary["answer"]
    )


def test_build_summary_does_not_call_model_without_tuning_score_best():
    summary = build_summary(make_run([Variant("linear"), Variant("svm")], ["auto"]))
    assert summary["answer"][0].endswith("the saved model is linear, untuned.")
    highest = summary["results"][1]["heldout_score"]
    assert summary["answer"][2].endswith(f"scores is {highest:.1%} (biased upward), for svm.")
    assert summary["results"][0]["tuning_score"] is None


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("n_splits", [1, 3])
def test_build_summary_is_strict_json_at_every_stage(protocol, n_splits):
    n_splits += protocol == "outer folds"
    complete_run = make_run(tuners=["ga"], protocol=protocol, n_splits=n_splits)
    for run in (complete_run, inject_failures(complete_run)):
        for count in range(len(run.searches) + 1):
            summary = build_summary(replace(run, searches=run.searches[:count]))
            json.dumps(summary, allow_nan=False)
            assert ("unfinished" in summary["answer"][0]) == (count < len(run.searches))


def test_build_summary_gives_error_if_every_final_search_failed():
    summary = build_summary(inject_failures(make_run([SVM])))
    assert not any(row["chosen"] for row in summary["results"])
    assert "C must be positive" in summary["answer"][0]


def test_build_summary_neither_clips_loss_nor_formats_it_as_percentage():
    run = make_run([SVM])
    searches = [
        replace(s, heldout=s.heldout and replace(s.heldout, score=s.heldout.score - 3))
        for s in run.searches
    ]
    summary = build_summary(replace(run, scoring="neg_log_loss", searches=searches, baselines=[]))
    assert "negative log loss is -2." in summary["answer"][1]
    low, high = summary["results"][0]["heldout_interval"]
    assert low < high < -2


@pytest.mark.parametrize(
    ("best_exponents", "expected"),
    [([15], {"C": "upper"}), ([-5], {"C": "lower"}), ([13], {}), ([15, 13], {})],
)
def test_build_summary_names_edge_unless_interior_value_ties(best_exponents, expected):
    run = make_run([SVM], ["grid"], "none", n_splits=1)
    trials = [
        Trial({"C": 2.0**exponent, "gamma": 0.01}, 0.9 if exponent in best_exponents else 0.5)
        for exponent in range(-5, 16, 2)
    ]
    trials.append(Trial({"C": 1.0, "gamma": 1.0}, math.nan, error="failed"))
    best_params = {"C": 2.0 ** best_exponents[0], "gamma": 0.01}
    search = replace(run.searches[0], trials=trials, best_params=best_params, tuning_score=0.9)
    summary = build_summary(replace(run, searches=[search]))
    assert summary["results"][0]["on_edge"] == expected
    assert ("edge" in summary["answer"][-1]) == bool(expected)


def test_build_summary_writes_nonfinite_parameters_as_strings():
    run = make_run([SVM], ["grid"])
    params = {"C": math.inf, "class_weight": {"a": -math.inf}}
    run = replace(run, searches=[replace(search, best_params=params) for search in run.searches])
    summary = json.loads(json.dumps(build_summary(run), allow_nan=False))
    assert summary["results"][0]["best_params"] == {"C": "inf", "class_weight": {"a": "-inf"}}


def test_build_summary_puts_caveats_directly_after_headline():
    summary = build_summary(replace_data(make_run(), caveats=["3 test rows are duplicates."]))
    assert summary["answer"][1].startswith("Its held-out accuracy")
    assert (
        summary["answer"][2:3] == summary["data"][0]["caveats"] == ["3 test rows are duplicates."]
    )


def test_build_summary_names_class_that_is_almost_never_predicted():
    run = make_run([SVM], ["ga"], "test set", n_splits=1)
    assert build_summary(run)["data"][0]["caveats"] == []
    (search,) = run.searches
    heldout = replace(search.heldout, predicted=[2, 2] + [0, 1] * 74)
    summary = build_summary(replace(run, searches=[replace(search, heldout=heldout)]))
    assert "almost never predicts 'c'. It made 2 predictions for 50" in summary["answer"][2]


def test_build_summary_lists_best_hit_apart_from_majority_class():
    run = make_run([SVM], ["ga"])
    best_hits = [replace(b, model=None, method="best-hit") for b in run.baselines if b.model]
    summary = build_summary(replace(run, baselines=run.baselines + best_hits))
    _, best_hit, majority = summary["baselines"]
    assert (best_hit["model"], majority["model"]) == ("best-hit", None)
    assert best_hit["heldout_score"] == pytest.approx(np.mean([b.heldout.score for b in best_hits]))
    assert f"{best_hit['heldout_score']:.1%} for the best alignment hit" in summary["answer"][1]


def test_build_summary_compares_regression_with_mean():
    summary = build_summary(make_regression_run(models=[SVM], tuners=["ga"]))
    assert summary["answer"][1].startswith("Its held-out R² is 0.7")
    assert summary["answer"][2] == "The model is significantly better than the mean."


def test_build_summary_does_not_count_pruned_trials_as_failed():
    row = build_summary(prune_trials(make_run()))["results"][0]
    assert (row["pruned_trials"], row["failed_trials"]) == (36, 0)


def test_build_summary_describes_repeats_of_outer_folds():
    run = make_run([SVM], ["ga"], n_splits=6)
    splits = [replace(split, repeat=split.number // 3) for split in run.splits]
    assert "2 repeats of 3 outer folds" in build_summary(replace(run, splits=splits))["answer"][1]


def test_build_summary_gives_interval_and_tests_if_only_one_outer_fold_ran():
    run = make_run([SVM], ["ga"])
    searches, baselines = (
        [r for r in rs if r.split in (0, 5)] for rs in (run.searches, run.baselines)
    )
    summary = build_summary(replace(run, searches=searches, baselines=baselines))
    low, high = summary["results"][0]["heldout_interval"]
    assert high - low == pytest.approx(2 * 1.96 * (0.8 * 0.2 / 60) ** 0.5, rel=0.2)
    assert summary["data"][0]["differences"][-1]["p"] < 0.001
    assert "from 1 outer fold," in summary["data"][0]["methods"]


def test_summarize_dataset_gives_score_baselines_tests_and_first_sentence_of_caveat():
    run = make_run([SVM], get_accuracy=lambda *_: 0.6)
    run = replace_data(run, caveats=["The score is 0.5 too high. This is why."])
    heading, score, baselines, tests, caveat = summarize_dataset(*build_comparisons(run))
    summary = build_summary(run)
    assert heading.startswith("toy: svm with C = ")
    assert score.startswith(f"Held-out accuracy is {summary['results'][0]['heldout_score']:.1%}")
    assert baselines.endswith("for untuned svm, 33.3% for the majority class")
    assert tests == (
        "The model is significantly better than the majority class. "
        "No other difference is significant (3 tested)."
    )
    assert caveat == "The score is 0.5 too high."


def test_summarize_dataset_says_if_model_is_no_better_than_majority_class():
    (comparison,) = build_comparisons(make_run([SVM], ["ga"], get_accuracy=lambda *_: 1 / 3))
    text = " ".join(summarize_dataset(comparison))
    assert "does not differ significantly from the majority class" in text


def test_writer_imports_neither_matplotlib_nor_sklearn():
    code = "import sys, hpopt.report.writer; assert not {'matplotlib', 'sklearn'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
