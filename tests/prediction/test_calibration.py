import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from hpopt import load_model
from hpopt.prediction.calibration import Calibration, compute_class_scores, fit_calibration
from support.experiments import RUN_DIRECTORY, read_table, run_command, run_yaml, write_table
from support.experiments import working_directory as working_directory


def sample_classes(rng, logits):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_fit_calibration_recovers_temperature_and_ignores_noise():
    rng = np.random.default_rng(0)
    logits, noise = rng.normal(size=(2, 5000, 4))
    intercepts = np.array([1, 0, 0, -1])
    y = sample_classes(rng, logits + intercepts)
    calibration = fit_calibration(np.array([5 * logits, noise]), y, fits_intercepts=True)
    assert calibration.weights == pytest.approx([0.2, 0], abs=0.03)
    assert calibration.intercepts == pytest.approx(intercepts, abs=0.1)


def test_fit_calibration_matches_logistic_regression_for_two_classes():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 1)) * [-1, 1]
    y = sample_classes(rng, scores + np.array([0, 1]))
    logits = fit_calibration(scores[None], y, True).compute_logits(scores[None])
    expected = LogisticRegression().fit(scores[:, 1:], y).predict_proba(scores[:, 1:])
    assert softmax(logits, axis=1) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "estimator", [SVC(), SVC(break_ties=True), RidgeClassifier(), KNeighborsClassifier(4)], ids=repr
)
def test_predict_classes_keeps_predictions_and_ranks_them_first(estimator, n_classes, monkeypatch):
    monkeypatch.setattr("hpopt.prediction.calibration._MAX_BATCH_CELLS", 20_000)
    X, y = make_classification(600, n_informative=8, n_classes=n_classes, random_state=0)
    estimator.fit(X[:200], y[:200])
    predictions, probabilities = Calibration(np.ones(1)).predict_classes(estimator, X[200:])
    assert np.array_equal(predictions, estimator.predict(X[200:]))
    assert np.array_equal(predictions, probabilities.argmax(axis=1))
    _, scores = compute_class_scores(estimator, X[200:])
    assert np.mean(scores.argmax(axis=1) == predictions) > 0.85


@pytest.mark.parametrize("n_classes", [2, 5])
def test_compute_class_scores_of_rbf_svm_match_libsvm(n_classes):
    class SubclassedSVC(SVC):  # a subclass is evaluated by LIBSVM
        pass

    X, y = make_classification(600, n_informative=8, n_classes=n_classes, random_state=0)
    actual, expected = (
        compute_class_scores(cls().fit(X[:200], y[:200]), X[200:])[1]
        for cls in (SVC, SubclassedSVC)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-10)


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    "model",
    [
        "{svm: {C: 30, gamma: 1, tune: false}}",
        "{svm: {C: 1, gamma: 1, class_weight: balanced, tune: false}}",
        "{sklearn.naive_bayes.GaussianNB: {tune: false}}",
    ],
)
def test_predict_confidence_is_calibrated_on_new_samples(model):
    X, y = make_classification(
        5000, 12, n_informative=4, n_redundant=8, n_classes=3, weights=[0.6, 0.3], random_state=0
    )
    labels = np.array(["a", "b", "c"])[y]
    write_table("train.csv", X[:1500], labels[:1500])
    write_table("new.csv", X[1500:], labels[1500:])
    run_yaml(f"data: train.csv\nmodels: {model}\nvalidation: {{outer_folds: none}}")
    run_command("predict", RUN_DIRECTORY, "new.csv", "--probabilities", "--out", "out.csv")
    rows = read_table("out.csv")
    confidence = np.array([float(row["confidence"]) for row in rows])
    is_correct = [row["prediction"] for row in rows] == labels[1500:]
    errors = np.bincount((10 * confidence).astype(int), confidence - is_correct)
    assert np.abs(errors).sum() / len(rows) < 0.05
    probabilities = [[float(row[f"probability_{name}"]) for name in "abc"] for row in rows]
    assert load_model(RUN_DIRECTORY).predict_proba(X[1500:]) == pytest.approx(
        np.array(probabilities), abs=1e-7
    )
