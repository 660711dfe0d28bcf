import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from hpopt import load_model
from hpopt.evaluation.resources import Resources
from hpopt.experiment.callbacks import RunCallback
from hpopt.experiment.deadline import Deadline
from hpopt.experiment.loading import make_experiment
from hpopt.experiment.runner import run_experiment
from hpopt.metrics import get_scorer_info
from support.experiments import read_summary, run_command, write_table

pytestmark = pytest.mark.usefixtures("working_directory")

MODEL = "sklearn.naive_bayes.GaussianNB"
CLASSIFICATION_SCORERS = [
    name
    for name in get_scorer_names()
    if get_scorer_info(name).task == "classification" and not name.endswith("_samples")
]  # the *_samples scorers are for multilabel data


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("scoring", CLASSIFICATION_SCORERS)
def test_heldout_score_equals_scikit_learn_scorer(scoring, tmp_path):
    X, y = make_classification(80, 4, weights=[0.6], flip_y=0.3, random_state=0)
    labels = np.where(y, "yes", "no")
    write_table("train.csv", X[:50], labels[:50])
    write_table("test.csv", X[50:], labels[50:])
    content = {
        "data": {"train": "train.csv", "test": "test.csv"},
        "models": MODEL,
        "validation": {"folds": 2},
        "scoring": scoring,
        "positive": "yes",
    }
    experiment = make_experiment(content, tmp_path)
    run = run_experiment(experiment, tmp_path / "run", Resources(1), RunCallback(), Deadline())
    (search,) = run.searches
    assert search.error is None
    reference = make_pipeline(MinMaxScaler((-1, 1)), GaussianNB()).fit(X[:50], y[:50])
    if get_scorer_info(scoring).response == "probabilities":  # the saved model's are calibrated
        probabilities = load_model(tmp_path / "run").predict_proba(X[50:])

        def predict_proba(X):
            return probabilities

        reference[-1].predict_proba = predict_proba
    assert search.heldout.score == pytest.approx(get_scorer(scoring)(reference, X[50:], y[50:]))


def test_multilabel_scorer_gives_error_message():
    result = run_command("tune", "rows.csv", "--scoring", "f1_samples", "--evaluations", 1)
    assert result.exit_code == 1
    assert "multilabel" in result.stderr


@pytest.mark.parametrize(
    ("scoring", "seed", "upper_bound"), [("roc_auc", 4, 1), ("neg_log_loss", 1, 0)]
)
def test_heldout_interval_respects_scorer_bounds(scoring, seed, upper_bound):
    write_table("rows.csv", *make_classification(40, 5, class_sep=1.5, random_state=seed))
    run_command("tune", "rows.csv", "--model", MODEL, "--folds", 2, "--scoring", scoring)
    assert read_summary("results/rows")["results"][0]["heldout_interval"][1] == upper_bound
