from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, get_scorer_names, mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

from hpopt import load_model
from hpopt.metrics import get_scorer_info
from hpopt.store.runs import load_run
from hpopt.tasks import REGRESSION
from support.experiments import (
    RUN_DIRECTORY,
    TWO_FOLDS,
    read_summary,
    read_table,
    run_command,
    run_yaml,
    write_table,
)

pytestmark = pytest.mark.usefixtures("working_directory")

X, Y = make_friedman1(120, 5, noise=0.5, random_state=0)
REGRESSION_SCORERS = [n for n in get_scorer_names() if get_scorer_info(n).task == "regression"]


@pytest.mark.parametrize("scoring", REGRESSION_SCORERS)
def test_target_scaler_scores_in_original_units(scoring):
    scaler = REGRESSION.fit_encoder(Y, np.arange(60), standardize=True)
    model = Ridge(alpha=30).fit(X, scaler.encode(Y))
    expected = get_scorer(scoring)(Ridge(alpha=30).fit(X, Y), X, Y)
    assert scaler.make_scorer(scoring, None)(model, X, scaler.encode(Y)) == pytest.approx(expected)


@pytest.mark.with_page
@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-6), (1e9, 1e5)])
def test_tune_beats_mean_baseline_at_any_target_scale(offset, scale):
    write_table("rows.csv", X, offset + scale * Y)
    result = run_command("tune", "rows.csv", "--model", "svm", "--folds", 3, "--evaluations", 30)
    assert "the mean" in result.stdout
    summary = read_summary("results/rows")
    assert summary["scoring"] == "r2"
    assert summary["results"][0]["heldout_score"] > 0.75
    assert [b["heldout_score"] < 0 for b in summary["baselines"] if b["model"] is None] == [True]


def test_predictions_equal_svr_with_standardized_targets():
    y = 1000 + 50 * Y
    write_table("rows.csv", X, y)
    run_yaml(
        f"data: rows.csv\n{TWO_FOLDS}scoring: neg_mean_absolute_error\n"
        "models: {svm: {C: [4], gamma: 0.5, tol: 1e-8}}"
    )
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), SVR(C=4, gamma=0.5, tol=1e-8))
    reference = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    run = load_run(RUN_DIRECTORY)
    test = run.splits[1].test_indices
    expected = reference.fit(np.delete(X, test, 0), np.delete(y, test)).predict(X[test])
    rows = [row for row in read_table(RUN_DIRECTORY / "predictions.csv") if row["split"] == "1"]
    np.testing.assert_allclose([float(row["prediction"]) for row in rows], expected, rtol=1e-5)
    expected_score = -mean_absolute_error(y[test], expected)
    assert run.searches[1].heldout.score == pytest.approx(expected_score, rel=1e-4)

    expected = reference.fit(X, y).predict(X)
    np.testing.assert_allclose(load_model(RUN_DIRECTORY).predict(X), expected, rtol=1e-5)
    result = run_command("predict", RUN_DIRECTORY, "rows.csv", "--out", "new.csv")
    predicted = [float(row["prediction"]) for row in read_table("new.csv")]
    np.testing.assert_allclose(predicted, expected, rtol=1e-5)
    assert f"{reference.score(X, y):.3f}"[:-1] in result.stderr


def test_import_path_receives_original_targets():
    write_table("rows.csv", X, Y)
    model = "sklearn.linear_model.Lasso: {alpha: [0.3]}"
    run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{{model}}}", "--jobs", 1)
    pipeline = load_model(RUN_DIRECTORY).pipeline
    assert pipeline.predict(X).mean() == pytest.approx(Y.mean())


def test_regression_folds_keep_groups_whole(searched_problems):
    groups = np.arange(120) // 6
    write_table("rows.csv", X, Y, site=[f"s{group}" for group in groups])
    run_yaml(f"data: {{train: rows.csv, groups: site}}\n{TWO_FOLDS}budget: {{evaluations: 2}}")
    for split, problem in zip(load_run(RUN_DIRECTORY).splits, searched_problems, strict=True):
        for fold in problem.folds:
            assert sum(len(set(groups[indices])) for indices in (*fold, split.test_indices)) == 20


def test_regression_runs_on_sequences():
    rng = np.random.default_rng(0)
    sequences = ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), 60)) for _ in range(100)]
    lines = [f"{s},{s.count('K') + rng.normal(scale=0.1)}\n" for s in sequences]
    Path("proteins.csv").write_text("sequence,label\n" + "".join(lines))
    run_command("tune", "proteins.csv", "--model", "linear", "--folds", 3, "--jobs", 1)
    assert read_summary("results/proteins")["results"][0]["heldout_score"] > 0.5
    assert load_model("results/proteins").predict(sequences[:3]).dtype == float


def test_init_writes_runnable_regression_experiment():
    write_table("rows.csv", X, Y)
    run_command("init", "rows.csv")
    text = (
        Path("rows.yaml")
        .read_text()
        .replace("# budget: {evaluations: 200", "budget: {evaluations: 2")
    )
    assert run_yaml(text).exit_code == 0
    assert read_summary()["scoring"] == "r2"


def test_run_rejects_data_sets_with_different_tasks():
    write_table("values.csv", X, Y)
    assert "values is a regression task" in run_yaml("data: [rows.csv, values.csv]").stderr
