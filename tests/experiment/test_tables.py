import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from support.experiments import (
    RUN_DIRECTORY,
    SMALL_EXPERIMENT,
    SMALL_SETTINGS,
    TWO_FOLDS,
    read_summary,
    read_table,
    read_trials,
    run_command,
    run_yaml,
    write_table,
)

pytestmark = pytest.mark.usefixtures("working_directory")

PREDICTIONS_PATH = RUN_DIRECTORY / "predictions.csv"


def test_predictions_equal_those_of_separate_fits():
    X, y = make_classification(60, 5, n_informative=3, n_classes=3, random_state=0)
    labels = np.array(["ant", *np.array(["cat", "dog", "eel"])[y[1:]]])  # no ant in one split
    ids = [f"sample{index}" for index in range(60)]
    write_table("rows.csv", X, labels, id=ids)
    run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: sklearn.naive_bayes.GaussianNB", "--jobs", 1)
    rows = read_table(PREDICTIONS_PATH)
    assert [(row["id"], row["label"]) for row in rows] == list(zip(ids, labels, strict=True))
    for split in ("1", "2"):
        is_test = np.array([row["split"] == split for row in rows])
        reference = make_pipeline(MinMaxScaler((-1, 1)), GaussianNB())
        reference.fit(X[~is_test], labels[~is_test])
        test_rows = [row for row in rows if row["split"] == split]
        assert [row["prediction"] for row in test_rows] == reference.predict(X[is_test]).tolist()
        actual = [[float(r[f"probability_{c}"]) for c in reference.classes_] for r in test_rows]
        # Calibration raises the floored probabilities to one power, and normalizes them.
        floored = reference.predict_proba(X[is_test]) + 0.02 / len(reference.classes_)
        log_odds, raw_log_odds = np.diff(np.log([actual, floored])).reshape(2, -1)
        exponent = (log_odds @ raw_log_odds) / (raw_log_odds @ raw_log_odds)
        assert exponent > 0
        np.testing.assert_allclose(log_odds, exponent * raw_log_odds, atol=1e-5)


def test_predictions_give_headline_score():
    run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: [elm, svm]\nbudget: {{evaluations: 9}}")
    (chosen,) = (result for result in read_summary()["results"] if result["chosen"])
    rows = read_table(PREDICTIONS_PATH)
    accuracy = np.mean([row["label"] == row["prediction"] for row in rows])
    assert accuracy == pytest.approx(chosen["heldout_score"])
    assert all((float(r["probability_yes"]) > 0.5) == (r["prediction"] == "yes") for r in rows)


def test_report_keeps_output_of_predict_command():
    run_yaml(SMALL_EXPERIMENT)
    run_command("predict", RUN_DIRECTORY, "rows.csv", "--out", PREDICTIONS_PATH)
    expected = PREDICTIONS_PATH.read_bytes()
    assert run_command("report", RUN_DIRECTORY).exit_code == 0
    assert PREDICTIONS_PATH.read_bytes() == expected


def test_pruned_trials_have_no_score():
    text = (
        "data: rows.csv\nmodels: svm\ntuners: random\nbudget: {evaluations: 30}\npruner: racing\n"
    )
    assert run_yaml(text + "validation: {outer_folds: none}").exit_code == 0
    states = {(row["state"], bool(row["score"]), row["error"]) for row in read_trials()}
    assert states == {("complete", True, ""), ("pruned", False, "")}


def test_trials_have_state_and_fit_path():
    run_yaml(SMALL_SETTINGS + "models: {svm: {C: [-1, 1]}, sklearn.naive_bayes.GaussianNB: {}}")
    failed, fast, generic = read_trials()
    assert [row["state"] for row in (failed, fast, generic)] == ["failed", "complete", "complete"]
    assert failed["score"] == ""
    assert generic["fit_path"] == "estimator"
    assert "sv" in fast["fit_path"].lower()
