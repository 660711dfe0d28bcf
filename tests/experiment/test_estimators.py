"""Estimators from other libraries, from an experiment file to predictions."""

import pkgutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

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

CLASSES = np.array(["cat", "dog", "eel"])


@pytest.mark.parametrize(
    ("path", "extra_params"),
    [("xgboost.XGBClassifier", ""), ("lightgbm.LGBMClassifier", "max_bin: 63")],
)
def test_boosting_library_runs_from_yaml_to_predict(path, extra_params, capfd):
    package = pytest.importorskip(path.partition(".")[0]).__name__
    X, y = make_classification(150, 5, n_informative=3, n_classes=3, random_state=0)
    write_table("rows.csv", X, CLASSES[y])
    entry = f"{{n_estimators: [2, 9], n_jobs: 1, {extra_params}}}"
    result = run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{{path}: {entry}}}", "--jobs", 1)
    assert "[LightGBM]" not in result.output + "".join(capfd.readouterr())
    (best,) = read_summary()["results"]
    assert (best["failed_trials"], best["error"]) == (0, None)
    assert read_summary()["versions"][package] == pkgutil.resolve_name(f"{package}.__version__")

    run_command("predict", RUN_DIRECTORY, "rows.csv", "--trust", package, "--out", "predicted.csv")
    estimator = pkgutil.resolve_name(path)(**best["best_params"])
    expected = CLASSES[make_pipeline(MinMaxScaler((-1, 1)), estimator).fit(X, y).predict(X)]
    assert [row["prediction"] for row in read_table(Path("predicted.csv"))] == expected.tolist()


def test_xgboost_accepts_training_fold_without_rare_class():
    pytest.importorskip("xgboost")
    X, y = make_classification(60, 5, n_informative=3, random_state=0)
    write_table("rows.csv", X, ["ant", *CLASSES[y[1:]]])
    entry = "{n_estimators: [2, 9], n_jobs: 1}"
    run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{xgboost.XGBClassifier: {entry}}}", "--jobs", 1)
    (best,) = read_summary()["results"]
    assert (best["failed_trials"], best["error"], best["heldout_splits"]) == (0, None, 2)
    assert best["heldout_score"] > 0.6


def test_undeclared_parameter_of_kwargs_estimator_is_reported():
    pytest.importorskip("lightgbm")
    entry = "{tune: false, n_estimators: 2, n_jobs: 1, num_leavs: 4, verbose: -1}"
    result = run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{lightgbm.LGBMClassifier: {entry}}}")
    assert result.exit_code == 0
    assert "spelling of 'num_leavs'." in result.stderr
