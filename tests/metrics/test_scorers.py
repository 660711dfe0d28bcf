import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, get_scorer_names

from hpopt.metrics import get_scorer_info
from hpopt.metrics.scorers import compute_score


def fit_model(n_classes):
    if n_classes is None:
        X, y = make_regression(60, 3, noise=30, bias=1000, random_state=0)
        return Ridge().fit(X, y), X, y
    X, y = make_classification(
        60, 6, n_informative=3, n_classes=n_classes, flip_y=0.3, random_state=0
    )
    return LogisticRegression().fit(X, y), X, y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_compute_score_matches_every_applicable_sklearn_scorer(n_classes):
    model, X, y = fit_model(n_classes)
    task = "regression" if n_classes is None else "classification"
    responses = {"predictions": model.predict(X)}
    if n_classes:
        responses["probabilities"] = model.predict_proba(X)
        is_binary = n_classes == 2
        responses["decision_values"] = (
            model.predict_proba if is_binary else model.decision_function
        )(X)
    compared_count = 0
    for info in map(get_scorer_info, get_scorer_names()):
        if info.task != task:
            continue
        try:
            expected = get_scorer(info.name)(model, X, y)
        except ValueError:
            continue
        score = compute_score(info.name, y, responses[info.response])
        assert score == pytest.approx(expected), info.name
        assert info.bounds[0] <= score <= info.bounds[1], info.name
        compared_count += 1
    assert compared_count >= (13 if n_classes is None else 30)


def test_compute_score_uses_positive_class():
    model, X, y = fit_model(2)
    expected = f1_score(y, model.predict(X), pos_label=0)
    assert compute_score("f1", y, model.predict(X), positive_class=0) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["precision_at_k", "f1_binary", "mean_squared_error", "neg_r2"])
def test_get_scorer_info_assumes_nothing_about_unknown_name(name):
    info = get_scorer_info(name)
    assert (info.task, info.is_percentage, info.bounds) == (None, False, (-np.inf, np.inf))
