import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from hpopt import load_dataset, load_model
from hpopt.tasks import CLASSIFICATION
from support.experiments import (
    RUN_DIRECTORY,
    SMALL_EXPERIMENT,
    SMALL_SETTINGS,
    TWO_FOLDS,
    parse_yaml,
    read_summary,
    read_trials,
    run_command,
    run_yaml,
    write_table,
)

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("entry", "expected_names"),
    [
        ("", {"C", "gamma"}),
        ("{class_weight: balanced}", {"C", "gamma"}),
        ("{kernel: linear}", {"C"}),
        ("{C: [1, 2]}", {"C"}),
        ("{C: 128, gamma: 0.125}", set()),
        ("{tune: false}", set()),
    ],
)
def test_model_without_ranges_gets_default_space(entry, expected_names):
    experiment = parse_yaml(f"data: enzymes\nmodels:\n  svm: {entry}")
    (model,) = experiment.create_plan(CLASSIFICATION).models
    assert model.alternatives[0].keys() - model.fixed_params.keys() == expected_names


def test_log_int_samples_integers_on_log_scale():
    text = SMALL_SETTINGS.replace("6", "4") + "tuners: grid\n"
    run_yaml(text + "models: {elm: {n_hidden: {log_int: [1, 1000]}}}")
    exponents = np.log10([int(row["n_hidden"]) for row in read_trials()])
    np.testing.assert_allclose(exponents, [0, 1, 2, 3], atol=0.15)


def test_initial_params_are_evaluated_first():
    run_yaml(SMALL_SETTINGS + "models: {svm: {initial_params: [{C: 3, gamma: 0.25}]}}")
    trials = read_trials()
    assert (float(trials[0]["C"]), float(trials[0]["gamma"]), len(trials)) == (3, 0.25, 6)


def test_each_expands_model_and_tuner_variants():
    run_yaml(
        f"data: rows.csv\n{TWO_FOLDS}budget: {{evaluations: 8}}\n"
        "tuners:\n  small: {use: ga, each: {population: [2, 4]}}\nmodels:\n"
        "  svm: {C: [1, 2], gamma: [1, 2]}\n"
        "  voters: {use: v-elm, tune: false, n_hidden: 9, each: {n_estimators: [1, 3]}}"
    )
    results = read_summary()["results"]
    assert [(r["model"], r["tuner"], r["evaluations"]) for r in results] == [
        ("svm", "small (population=2)", 4),
        ("svm", "small (population=4)", 4),
        ("voters (n_estimators=1)", "none", 0),
        ("voters (n_estimators=3)", "none", 0),
    ]
    assert all(result["heldout_score"] > 0.5 for result in results)


def test_one_of_searches_only_the_parameters_of_each_branch():
    branches = "[{kernel: linear, C: [1, 2]}, {kernel: rbf, gamma: [1, 2]}]"
    run_yaml(f"{SMALL_SETTINGS}models: {{svm: {branches}}}")
    has_gamma = sorted((row["kernel"], bool(row["gamma"])) for row in read_trials())
    assert has_gamma == [("linear", False)] * 2 + [("rbf", True)] * 2


@pytest.mark.with_page
def test_model_repeats_limits_its_splits():
    run_yaml(
        "data: rows.csv\nvalidation: {folds: 2, outer_folds: 2, repeats: 3}\n"
        "models: {svm: {C: [1, 2]}, elm: {n_hidden: [5, 9], repeats: 1}}"
    )
    assert [result["heldout_splits"] for result in read_summary()["results"]] == [6, 2]
    assert read_summary()["finished"]


def test_saved_model_applies_selected_features():
    write_table("rows.csv", *make_classification(80, 12, random_state=0))
    run_yaml(f"{SMALL_EXPERIMENT}select_features: true\ntuners: ga")
    params = read_summary()["results"][0]["best_params"]
    data = load_dataset("rows.csv")
    X = data.X[:, params.pop("columns")]
    assert X.shape[1] < data.X.shape[1]
    expected = make_pipeline(MinMaxScaler((-1, 1)), SVC(**params)).fit(X, data.y).predict(X)
    np.testing.assert_array_equal(load_model(RUN_DIRECTORY).predict(data.X), expected)


def test_class_weight_takes_class_names(searched_problems):
    X, y = make_classification(90, 5, n_informative=3, n_classes=3, random_state=0)
    labels = np.array(["2", "10", "0"])[y]  # names that differ from their indices
    write_table("rows.csv", X, labels)
    run_yaml(SMALL_SETTINGS + "models: {svm: {C: [1], class_weight: {value: {2: 9, 10: 0.3}}}}")
    reference = make_pipeline(MinMaxScaler((-1, 1)), SVC(class_weight={2: 9, 10: 0.3}))
    y = labels.astype(int)
    (result,) = read_summary()["results"]
    assert result["best_params"]["class_weight"] == {"2": 9, "10": 0.3}
    expected_score = cross_val_score(reference, X, y, cv=searched_problems[0].folds).mean()
    assert result["tuning_score"] == pytest.approx(expected_score)
    expected_labels = reference.fit(X, y).predict(X).astype(str)
    np.testing.assert_array_equal(load_model(RUN_DIRECTORY).predict(X), expected_labels)


def test_infinite_parameter_reaches_outputs():
    result = run_yaml(
        SMALL_SETTINGS + "models: {sklearn.linear_model.LogisticRegression: {C: .inf}}"
    )
    assert result.exit_code == 0
    assert read_summary()["results"][0]["best_params"] == {"C": "inf"}
    assert np.inf == load_model(RUN_DIRECTORY).pipeline[-1].C


def test_import_path_without_space_is_reported_as_untuned():
    model = "sklearn.linear_model.LogisticRegression"
    result = run_command("tune", "rows.csv", "--model", model, "--folds", 2, "--jobs", 1)
    assert f"{model} is untuned" in result.stderr
    assert "by auto" not in result.output
