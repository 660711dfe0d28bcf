import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import is_classifier

from hpopt.sweeps import forest
from hpopt.sweeps.forest import ForestSweep
from support.sweep_fits import assert_matches_estimator, make_fold

GRID = {"n_estimators": [2, 6]}
OPTIONS = {
    "bootstrap": [True, False],
    "max_depth": [None, 3],
    "max_features": ["sqrt", 0.5, 4, None],
    "min_impurity_decrease": [0.0, 0.01],
    "min_samples_leaf": [1, 4],
    "min_samples_split": [2, 11],
}
CLASSIFIER_OPTIONS = {"class_weight": [None, "balanced"], "criterion": ["gini", "entropy"]}
REGRESSOR_OPTIONS = {"criterion": ["squared_error", "absolute_error"]}


@pytest.mark.parametrize("seed", range(32))
def test_directly_built_trees_match_estimator(seed):
    rng = np.random.default_rng(seed)
    name = ["RandomForest", "ExtraTrees"][seed % 2] + ["Classifier", "Regressor"][seed // 2 % 2]
    estimator = getattr(ensemble, name)(6, random_state=seed)
    has_classes = is_classifier(estimator)
    options = OPTIONS | (CLASSIFIER_OPTIONS if has_classes else REGRESSOR_OPTIONS)
    estimator.set_params(**{key: row[rng.integers(len(row))] for key, row in options.items()})
    if estimator.bootstrap and rng.random() < 0.5:
        estimator.set_params(max_samples=0.7)
    fold = make_fold(3 * has_classes, seed=seed)
    if rng.random() < 0.5:
        fold.fit_params = {"sample_weight": rng.integers(3, size=60).astype(float)}
    if rng.random() < 0.5:
        fold.X_train, fold.X_test = (
            pd.DataFrame(np.where(X > 1.3, np.nan, X)) for X in (fold.X_train, fold.X_test)
        )
    method = "predict_proba" if has_classes else "predict"
    assert_matches_estimator(ForestSweep(), estimator, GRID, fold, method, atol=0)
    ForestSweep().fit_model(estimator, fold.X_train, fold.y_train, fold.fit_params)
    assert (len(estimator.estimators_), len(estimator.trees_)) == (1, 6)


@pytest.mark.parametrize(
    "params",
    [
        {"ccp_alpha": 0.02},
        {"class_weight": "balanced_subsample"},
        {"max_leaf_nodes": 4},
        {"min_samples_leaf": 0.1},
        {"min_weight_fraction_leaf": 0.1},
    ],
)
def test_sweep_matches_estimator_with_other_options(params):
    estimator = ensemble.RandomForestClassifier(random_state=0, **params)
    assert_matches_estimator(ForestSweep(), estimator, GRID, make_fold(3), "predict_proba", atol=0)


def test_sweep_fits_estimator_if_first_tree_differs(monkeypatch):
    monkeypatch.setattr(forest, "_MAX_INT32", 1000)  # gives other seeds
    estimator = ensemble.RandomForestRegressor(random_state=0)
    assert_matches_estimator(ForestSweep(), estimator, GRID, make_fold(), atol=0)
