from pathlib import Path

import pytest

from hpopt.experiment.loading import read_experiment
from hpopt.tasks import CLASSIFICATION
from support.experiments import RUN_DIRECTORY, parse_yaml, run_command, run_yaml

pytestmark = pytest.mark.usefixtures("working_directory")

EXAMPLES = sorted(Path(__file__).parents[2].glob("experiments/**/*.yaml"))
NESTED_ALIASES = "a: &a [0,0,0,0,0,0,0,0,0]\n" + "".join(
    f"{name}: &{name} [{', '.join(['*' + previous] * 9)}]\n"
    for previous, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        ("tuners:\n  ga:\n    crossover: 0.5\n    populaton: 20", ["line 5", "'population'"]),
        ("tuners:\n  ga:\n    population: 9\n    crossover: 7", ["line 5", "got 7"]),
        ("tuners:\n  ga:\n    each:\n      population: [9, 0]", ["line 5", "got 0"]),
        ("validation:\n  folds: 3\n  folds: 4", ["line 4", "line 3"]),
        ("validaton: {}", ["line 2", "'validation'"]),
        ("folds: 3", ["line 2", "under 'validation'"]),
        ("validation: {folds: 1}", ["validation.folds", "2"]),
        ("validation: {identity: 40}", ["identity", "equal to 1"]),
        ("budget: 100", ["line 2", "key: value"]),
        ("models:\n- svm\n- eml", ["line 4", "'elm'"]),
        ("models: [svm, svm]", ["twice"]),
        ("models:\n  svm:\n    gama: [1]", ["line 4", "'gamma'"]),
        ("models:\n  svm:\n  - {C: [1]}\n  - {kernel: rfb}", ["line 5", "'rbf'"]),
        ("models: {svm: {C: {log2: -5:15}}}", ["two numbers"]),
        ("models: {svm: {C: {log2: [5, -5]}}}", ["models.svm.C"]),
        ("models: {svm: {C: {log_2: [1, 2]}}}", ["'log2'"]),
        ("models: {svm: {C: [2^-5, 1]}}", ["log2"]),
        ("models: {svm: {C: []}}", ["empty"]),
        ("models: {svm: {C: [1, 2], tune: false}}", ["one value"]),
        ("models: {svm: {class_weight: {value: {Yes: 2}}}}", ["svm.class_weight", "'yes'"]),
        ("models: {subprocess.Popen: {args: ls}}", ["not a scikit-learn estimator"]),
        ("models: [sklearn.svm.SVR]", ["not a classifier"]),
        ("models: [sklearn.svm.Nothing]", ["cannot import"]),
        ("tuners: [swarm, pso]", ["line 2", "'swarm'"]),
        ("tuners: [grid, pso]\nreference: PSO", ["line 3", "'pso'"]),
        ("models: {elm: {n_hidden: {log_int: [0, 9]}}}", ["models.elm.n_hidden"]),
        ("models:\n svm:\n  initial_params: [{C: 1}]", ["line 4", "gamma is missing"]),
        ("models:\n svm:\n  initial_params: {C: 1}", ["line 4", "list"]),
        ("pruner: halve", ["line 2", "halving"]),
        ("scoring: acuracy", ["line 2", "'accuracy'"]),
        ("scoring: neg_log_loss\nmodels: svm", ["line 2", "probabilities", "svm"]),
        ("scoring: r2", ["regression"]),
        ("scoring: roc_auc\nvalidation: {outer_folds: 40}", ["line 2", "'no' is too rare"]),
        ("scoring: f1\npositive: Yes", ["line 3", "'yes'"]),
        ("validation: {outer_folds: 81}", ["line 2", "81"]),
        ("tuners: {grid: {step: 0.00002}}", ["limit"]),
        ("validation: {repeats: 10000, outer_folds: 50}", ["500,001 searches"]),
        ("models:\n\tsvm:", ["line 3", "tabs"]),
        ("models: {svm", ["line 2"]),
        ("seed: !!python/object/apply:os.getpid []", ["line 2", "tag"]),
        ("seed: &loop [*loop]", ["32 deep"]),
        ("seed: " + "[" * 2000, ["32 deep"]),
        (NESTED_ALIASES, ["100,000 values"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_run_reports_config_error_before_any_trial(text, expected_parts):
    result = run_yaml(f"data: rows.csv\n{text}\n")
    assert result.exit_code == 1
    assert all(part in result.stderr for part in expected_parts), result.stderr
    assert not (RUN_DIRECTORY / "experiment.yaml").exists()


def test_run_reports_misspelled_parameter_before_reading_data():
    assert "'gamma'" in run_yaml("data: missing.csv\nmodels: {svm: {gama: [1]}}").stderr


def test_read_experiment_rejects_data_file():
    assert "hpopt tune" in run_command("run", "rows.csv").stderr


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_plan_to_yaml_round_trips_for_examples(path):
    plan = read_experiment(path).create_plan(CLASSIFICATION)
    assert parse_yaml(plan.to_yaml(Path())).create_plan(CLASSIFICATION).spec == plan.spec
