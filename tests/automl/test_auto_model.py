"""The model `auto` on tables, through the command line."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import get_scorer, matthews_corrcoef, r2_score

from hpopt import load_dataset, load_model
from support.experiments import (
    RUN_DIRECTORY,
    TWO_FOLDS,
    read_results,
    read_table,
    read_trials,
    run_command,
    run_yaml,
    write_table,
)

pytestmark = pytest.mark.usefixtures("working_directory")

AUTO = "data: rows.csv\n" + TWO_FOLDS
WITH_TEST_FILE = "data: {train: train.csv, test: test.csv}\nvalidation: {folds: 3}\n"


def write_split(X, y, n_train):
    write_table("train.csv", X[:n_train], y[:n_train])
    write_table("test.csv", X[n_train:], y[n_train:])
    return X[n_train:], y[n_train:]


def write_imbalanced_split():
    X, y = make_classification(1000, 6, weights=[0.85], class_sep=0.6, random_state=1)
    return write_split(X, np.where(y, "rare", "common"), 150)


@pytest.mark.with_page
def test_auto_is_default_model():
    assert run_command("tune", "rows.csv", "--folds", 2, "--out", RUN_DIRECTORY).exit_code == 0
    (result,) = read_results()
    assert result["model"] == "auto"
    assert sum(result["best_params"].values()) == pytest.approx(1, abs=0.01)
    assert {"svm", "linear", "extra-trees"} <= {row["param_model"] for row in read_trials()}
    page = (RUN_DIRECTORY / "report.html").read_text(encoding="utf-8")
    assert "the model is auto, an ensemble of" in page
    assert all(member in page for member in result["best_params"])


def test_auto_saves_model_that_gave_heldout_score():
    X_test, y_test = write_imbalanced_split()
    run_yaml(WITH_TEST_FILE + "scoring: matthews_corrcoef")
    model = load_model(RUN_DIRECTORY)
    score = matthews_corrcoef(y_test, model.predict(X_test))
    assert read_results()[0]["heldout_score"] == pytest.approx(score)
    stored = [
        float(row["probability_rare"]) for row in read_table(RUN_DIRECTORY / "predictions.csv")
    ]
    assert model.predict_proba(X_test)[:, 1] == pytest.approx(stored, rel=1e-5)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_log_loss"])
def test_auto_scores_its_probabilities(scoring):
    X_test, y_test = write_imbalanced_split()
    run_yaml(WITH_TEST_FILE + f"scoring: {scoring}\nbudget: {{evaluations: 3}}")
    scorer = get_scorer(scoring)
    score = scorer._score_func(
        y_test == "rare", load_model(RUN_DIRECTORY).predict_proba(X_test)[:, 1]
    )
    assert read_results()[0]["heldout_score"] == pytest.approx(scorer._sign * score)


def test_auto_class_weight_raises_minority_recall():
    X_test, y_test = write_imbalanced_split()
    recalls = []
    for name, entry in {"plain": "{}", "weighted": "{class_weight: balanced}"}.items():
        run_yaml(
            WITH_TEST_FILE + f"models: {{auto: {entry}}}\nbudget: {{evaluations: 3}}", name=name
        )
        predictions = load_model(f"results/{name}").predict(X_test[y_test == "rare"])
        recalls.append(np.mean(predictions == "rare"))
    assert recalls[1] > recalls[0] + 0.1


def test_auto_regression_beats_linear_model():
    X_test, y_test = write_split(*make_friedman1(400, 5, noise=0.5, random_state=0), 120)
    run_yaml(WITH_TEST_FILE + "models: [auto, linear]")
    auto, linear = (result["heldout_score"] for result in read_results())
    assert auto > linear + 0.05
    assert r2_score(y_test, load_model(RUN_DIRECTORY).predict(X_test)) == pytest.approx(auto)


def test_auto_accepts_categories_and_missing_values():
    rng = np.random.default_rng(0)
    colors = rng.choice(["red", "green", "blue"], 60)
    sizes = [f"{size:.2f}" if size > -1 else "" for size in rng.normal(size=60)]
    labels = np.where((colors == "red") ^ (rng.random(60) < 0.1), "yes", "no")
    write_table("rows.csv", rng.normal(size=(60, 1)), labels, color=colors, size=sizes)
    run_yaml(AUTO)
    rows = [{"x0": 0, "color": color, "size": None} for color in ("red", "blue")]
    assert load_model(RUN_DIRECTORY).predict(rows).tolist() == ["yes", "no"]


def test_auto_scores_at_chance_on_random_labels():
    rng = np.random.default_rng(0)
    write_table("rows.csv", rng.normal(size=(300, 30)), rng.permutation(["a", "b"] * 150))
    run_yaml(AUTO + "budget: {evaluations: 12}")
    assert read_results()[0]["heldout_score"] == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(300))


def test_auto_is_independent_of_worker_count():
    for n_jobs in (1, 2):
        run_yaml(AUTO, "--jobs", n_jobs, "--out", f"jobs{n_jobs}")
    assert read_trials("jobs1") == read_trials("jobs2")
    assert Path("jobs1/predictions.csv").read_text() == Path("jobs2/predictions.csv").read_text()


def test_auto_resumes_from_stored_trials():
    run_yaml(AUTO, "--jobs", 1)
    expected = read_results(), read_trials(), read_table(RUN_DIRECTORY / "predictions.csv")
    with closing(sqlite3.connect(RUN_DIRECTORY / "run.sqlite")) as database, database:
        database.execute("DELETE FROM searches")
        database.execute("DELETE FROM trials WHERE search = 2")
    (RUN_DIRECTORY / "summary.json").unlink()
    assert run_yaml(AUTO, "--jobs", 1).exit_code == 0
    assert (
        read_results(),
        read_trials(),
        read_table(RUN_DIRECTORY / "predictions.csv"),
    ) == expected


def test_auto_extends_stored_trials_with_larger_budget():
    text = "data: rows.csv\nvalidation: {folds: 2, outer_folds: none}\nbudget: {evaluations: %d}"
    run_yaml(text % 2)
    assert "extended" in run_yaml(text % 6).output
    run_yaml(text % 6, "--out", "expected")
    assert [len(read_trials()), len(read_trials("expected"))] == [6, 6]
    assert read_trials()[:2] == read_trials("expected")[:2]


def test_auto_accepts_sparse_data():
    rng = np.random.default_rng(0)
    lines = [f"{i % 2} {1 + i % 2}:1 {rng.integers(3, 5000)}:1\n" for i in range(60)]
    Path("rows.svm").write_text("".join(lines))
    assert load_dataset("rows.svm").schema.sparse
    run_yaml("data: rows.svm\n" + TWO_FOLDS + "budget: {evaluations: 3}")
    assert read_results()[0]["heldout_score"] == 1
    assert load_model(RUN_DIRECTORY).predict_proba(Path("rows.svm")).shape == (60, 2)


def test_auto_accepts_other_tuner():
    run_yaml(AUTO + "models: auto\ntuners: random\nbudget: {evaluations: 3}")
    assert len(read_trials()) == 3 * 3
    assert read_results()[0]["heldout_score"] > 0.6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: {auto: {C: 1}}", "auto has no parameter 'C'"),
        ("models: {auto: {class_weight: heavy}}", "class_weight must be 'balanced' or"),
        ("models: {auto: {class_weight: {maybe: 2}}}", "no class 'maybe'"),
        ("models: auto\nselect_features: true", "does not apply to auto"),
    ],
)
def test_auto_rejects_invalid_entry(text, message):
    result = run_yaml(AUTO + text)
    assert result.exit_code != 0
    assert message in result.output


def test_named_tuner_keeps_svm_as_default_model():
    run_yaml(AUTO + "tuners: grid\nbudget: {evaluations: 4}")
    assert [result["model"] for result in read_results()] == ["svm"]
