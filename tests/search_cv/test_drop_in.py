"""`SearchCV` against `GridSearchCV`, with nothing changed but the name."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from hpopt import ELMClassifier, HpoptError, Log2, SearchCV
from support.faulty_estimators import Tensor, ValidationScorer

X, y = make_classification(90, 6, n_informative=4, n_classes=3, weights=[0.5, 0.3], random_state=0)
binary = np.where(y == 0, "no", "yes")
weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
groups = np.arange(len(y)) // 3
frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(len(y))[::-1])
texts = [" ".join(f"w{j}x{int(v > 0)}" for j, v in enumerate(row)) for row in X]
svc = SVC(tol=1e-8)
pipeline = make_pipeline(MinMaxScaler((-1, 1)), svc)
GRID = {"gamma": ["scale", 0.1], "C": [0.5, 8]}
PIPELINE_GRID = {f"svc__{name}": values for name, values in GRID.items()}


def score_whole_pipeline(estimator, X, y):
    return {"right": np.mean(estimator.predict(X) == y), "width": estimator[0].n_features_in_}


def make_case(estimator=svc, grid=GRID, X=X, y=y, fit=None, **options):
    return estimator, grid, X, y, fit or {}, {"cv": 3} | options


CASES = {
    "plain": make_case(cv=None),
    "pipeline with train scores": make_case(pipeline, PIPELINE_GRID, return_train_score=True),
    "several grids": make_case(grid=[{"kernel": ["linear"], "C": [1, 2]}, GRID]),
    "several metrics": make_case(
        scoring=["accuracy", "f1_macro", "precision_macro", "recall_macro", "matthews_corrcoef"],
        refit="f1_macro",
    ),
    "ranking metrics": make_case(
        y=binary,
        scoring={"auc": "roc_auc", "hits": "accuracy"},
        refit="auc",
        return_train_score=True,
    ),
    "a metric with options": make_case(
        y=binary, scoring=make_scorer(fbeta_score, beta=2, pos_label="no")
    ),
    "a callable scorer": make_case(
        pipeline, PIPELINE_GRID, scoring=score_whole_pipeline, refit="right"
    ),
    "weights": make_case(fit={"sample_weight": weights}),
    "weights in a pipeline": make_case(
        pipeline, PIPELINE_GRID, fit={"svc__sample_weight": list(weights)}
    ),
    "groups": make_case(cv=GroupKFold(3), fit={"groups": groups}),
    "overlapping splits": make_case(cv=ShuffleSplit(2, random_state=0)),
    "a data frame": make_case(
        make_pipeline(make_column_transformer((StandardScaler(), ["a", "c", "f"])), svc),
        PIPELINE_GRID,
        frame,
        pd.Series(y, index=frame.index),
    ),
    "lists": make_case(X=X.tolist(), y=y.tolist()),
    "sparse": make_case(X=scipy.sparse.coo_matrix(X)),
    "text": make_case(make_pipeline(TfidfVectorizer(), svc), PIPELINE_GRID, texts),
    "a precomputed kernel": make_case(SVC(kernel="precomputed"), {"C": [0.1, 1]}, X @ X.T),
    "tuned steps": make_case(
        Pipeline([("scale", StandardScaler(copy=False)), ("pca", PCA(copy=False)), ("last", svc)]),
        [
            {"pca__n_components": [2, 4], "last__C": [1, 9]},
            {"pca": ["passthrough"], "last": [svc, LogisticRegression()], "last__C": [0.01, 3]},
        ],
        X=X.copy(),
    ),
    "fit_transform unlike transform": make_case(
        make_pipeline(TargetEncoder(cv=KFold(3)), svc),
        PIPELINE_GRID,
        X.round(),
        return_train_score=True,
    ),
    "an ELM": make_case(ELMClassifier(random_state=0), {"n_hidden": [5, 20]}, scoring="f1_macro"),
    "probabilities": make_case(LogisticRegression(), {"C": [0.01, 1]}, scoring="neg_log_loss"),
    "regression": make_case(
        Ridge(), {"alpha": np.logspace(-1, 2, 3)}, *make_regression(40, 5, random_state=0)
    ),
    "no labels": make_case(KMeans(random_state=0), {"n_clusters": [2, 3]}, y=None),
    "failed fits": make_case(grid={"C": [-1, 1]}),
    "a score for failed fits": make_case(grid={"C": [-1, 1]}, error_score=0),
    "a refit function": make_case(refit=lambda results: 1),
    "no refit": make_case(refit=False),
    "a second metric named score": make_case(
        grid={"C": [0.01, 8]},
        scoring={
            "inverse": make_scorer(accuracy_score, greater_is_better=False),
            "score": "accuracy",
        },
        refit="score",
    ),
    "a validation set in a pipeline": make_case(
        make_pipeline(StandardScaler(), ValidationScorer()),
        {"validationscorer__offset": [0, 1]},
        X * 50 + 9,
        fit={"validationscorer__X_val": X[:7] * 50 + 9},
    ),
    "a tensor": make_case(X=Tensor(X)),
    "a tensor without a fast path": make_case(SVC(max_iter=10**6), X=Tensor(X)),
}

FAST_PATH_CASES = {
    "plain",
    "pipeline with train scores",
    "several grids",
    "several metrics",
    "ranking metrics",
    "a metric with options",
    "weights",
    "weights in a pipeline",
    "groups",
    "a data frame",
    "lists",
    "an ELM",
    "a tensor",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_search_cv_matches_grid_search(name):
    estimator, grid, X, y, fit, options = CASES[name]
    actual, reference = (
        cls(estimator, param_grid=grid, **options).fit(pickle.loads(pickle.dumps(X)), y, **fit)
        for cls in (SearchCV, GridSearchCV)
    )
    assert actual.cv_results_.keys() == reference.cv_results_.keys()
    for key, expected in reference.cv_results_.items():
        if key == "params":
            assert actual.cv_results_[key] == expected
        elif key.startswith("param_"):
            assert actual.cv_results_[key].tolist() == expected.tolist()
        elif not key.endswith("_time"):
            np.testing.assert_allclose(actual.cv_results_[key], expected, atol=1e-12, err_msg=key)
    for attribute in ("best_index_", "best_params_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(actual, attribute, None) == getattr(reference, attribute, None)
    assert getattr(actual, "best_score_", None) == pytest.approx(
        getattr(reference, "best_score_", None)
    )
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        assert hasattr(actual, method) == hasattr(reference, method)
        if hasattr(reference, method):
            np.testing.assert_equal(
                getattr(actual, method)(copy.deepcopy(X)),
                getattr(reference, method)(copy.deepcopy(X)),
            )
    if name in FAST_PATH_CASES:
        assert all("Sweep" in trial.fit_path for trial in actual.history_.trials)
    if reference.refit:
        assert type(actual.best_estimator_) is type(estimator)
        assert actual.score(copy.deepcopy(X), y) == pytest.approx(
            reference.score(copy.deepcopy(X), y)
        )


def test_search_cv_routes_metadata_as_grid_search():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SVC(tol=1e-8).set_fit_request(sample_weight=True)
        scorer = get_scorer("accuracy").set_score_request(sample_weight="importance")
        metadata = {"sample_weight": weights, "importance": weights[::-1], "groups": groups}
        actual, reference = (
            cls(estimator, GRID, scoring=scorer, cv=GroupKFold(3)).fit(X, y, **metadata)
            for cls in (SearchCV, GridSearchCV)
        )
        assert actual.score(X, y, importance=weights) == reference.score(X, y, importance=weights)
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (actual, reference)))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        SearchCV(SVC(), {"C": [0.5, 2]}, cv=2),
        SearchCV(Ridge(), {"alpha": Log2(-3, 0)}, cv=2, tuner="random", max_evals=2),
    ]
)
def test_search_cv_passes_estimator_checks(estimator, check):
    check(estimator)


def test_search_cv_works_pickled_and_nested():
    search = SearchCV(svc, GRID, cv=3)
    expected = cross_val_score(GridSearchCV(svc, GRID, cv=3), X, y, cv=2)
    np.testing.assert_array_equal(cross_val_score(search, X, y, cv=2), expected)
    restored = pickle.loads(pickle.dumps(search.fit(X, y)))
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), Ridge()])
def test_integer_cv_keeps_groups_whole(estimator):
    def detect_split_groups(_, X, y):
        return float(np.any(np.unique(X[:, 0], return_counts=True)[1] != 3))

    search = SearchCV(estimator, {}, cv=4, scoring=detect_split_groups)
    assert search.fit(groups[:, None], y, groups=groups).best_score_ == 0
    assert search.fit(groups[:, None], y).best_score_ > 0


def test_failed_trials_rank_last_with_one_warning():
    with pytest.warns(FitFailedWarning, match="1 of 2 trials failed") as caught:
        search = SearchCV(SVC(), {"C": [-1, 1]}).fit(X, y)
    assert len(caught) == 1
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert "'C' parameter" in search.history_.trials[0].error


def test_search_cv_without_scores_raises_most_frequent_error():
    with pytest.raises(HpoptError, match="returned nan"):
        SearchCV(SVC(), {"C": [1, 2]}, scoring=lambda *_: np.nan).fit(X, y)
    with pytest.raises(ValueError, match="'C' parameter"):
        SearchCV(SVC(), {"C": [1, -1]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'C'"):
        SearchCV(pipeline, {"C": [1]}).fit(X, y)


def test_unconverged_trial_is_marked():
    with pytest.warns(ConvergenceWarning, match="1 of 2"):
        search = SearchCV(LogisticRegression(), {"max_iter": [1, 100]}, refit=False).fit(X, y)
    assert [trial.converged for trial in search.history_.trials] == [False, True]


@pytest.mark.filterwarnings("ignore")
def test_search_cv_handles_class_missing_from_training_fold():
    labels = np.r_[y[:-1], -1]
    actual, reference = (
        cls(svc, GRID, scoring="f1_macro").fit(X, labels) for cls in (SearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (actual, reference)))


@pytest.mark.filterwarnings("ignore")
def test_failing_metric_leaves_other_metrics():
    X, y = make_classification(60, 6, n_informative=4, n_classes=3, random_state=0)
    options = {"scoring": ["accuracy", "roc_auc"], "refit": "accuracy"}
    actual, reference = (
        s(SVC(), {"C": [1, 9]}, **options).fit(X, y) for s in (SearchCV, GridSearchCV)
    )
    for key in ("mean_test_accuracy", "mean_test_roc_auc"):
        np.testing.assert_array_equal(actual.cv_results_[key], reference.cv_results_[key])


def test_sample_weight_reaches_callable_scorer():
    def score_with_weights(model, X, y, sample_weight=None):
        return model.score(X, y, sample_weight)

    X, y = make_classification(60, 6, flip_y=0.3, random_state=0)
    actual, reference = (
        search(SVC(), {"C": [1]}, scoring=score_with_weights).fit(
            X, y, sample_weight=np.arange(1.0, 61)
        )
        for search in (SearchCV, GridSearchCV)
    )
    assert actual.best_score_ == reference.best_score_


@pytest.mark.filterwarnings("ignore")
def test_failed_trial_ranks_last_despite_error_score():
    X, y = make_classification(60, 6, random_state=0)
    search = SearchCV(Ridge(), {"alpha": [-1, 1]}, error_score=0, scoring="neg_mean_squared_error")
    assert search.fit(X, y).cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize("fit_request", [True, False, "fit_weight"])
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_metadata_routing_keeps_fast_path(fit_request, in_pipeline, scoring):
    metadata = {"score_weight": weights[::-1]}
    if fit_request:
        metadata["sample_weight" if fit_request is True else fit_request] = weights
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = SVC(tol=1e-8).set_fit_request(sample_weight=fit_request)
        estimator.set_score_request(sample_weight="score_weight")
        if in_pipeline:
            scaler = StandardScaler().set_fit_request(sample_weight=fit_request)
            estimator = make_pipeline(scaler, estimator)
        if scoring:
            scoring = get_scorer(scoring).set_score_request(sample_weight="score_weight")
        grid = PIPELINE_GRID if in_pipeline else GRID
        actual, reference = (
            cls(estimator, grid, scoring=scoring, cv=3).fit(X, y, **metadata)
            for cls in (SearchCV, GridSearchCV)
        )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (actual, reference)))
    np.testing.assert_array_equal(actual.decision_function(X), reference.decision_function(X))
    assert {trial.fit_path for trial in actual.history_.trials} == {"SVMSweep"}


def test_metadata_routing_accepts_transformer_without_requests():
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = SVC(tol=1e-8).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            classifier.set_score_request(sample_weight=True),
        )
        actual, reference = (
            cls(pipeline, PIPELINE_GRID, cv=3).fit(X, y, sample_weight=weights)
            for cls in (SearchCV, GridSearchCV)
        )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (actual, reference)))
    assert {trial.fit_path for trial in actual.history_.trials} == {"SVMSweep"}
