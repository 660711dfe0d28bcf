import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from hpopt import SearchCV
from hpopt.evaluation.worker import Worker
from hpopt.sweeps.declarative import DeclarativeSweep
from hpopt.sweeps.registry import FAST_SWEEPS
from hpopt.sweeps.ridge import RidgeSweep
from support.sweep_fits import is_supported

SPECS = [
    pytest.param(sweep, name, spec, id=name)
    for sweep in FAST_SWEEPS
    if isinstance(sweep, DeclarativeSweep)
    for name, spec in sweep.estimators.items()
]
# An SVM's scores agree only to within `tol`, which test_svm.py checks.
EXACT_SPECS = [spec for spec in SPECS if spec.id not in ("SVC", "SVR")]
SMALL_GRID = {"alpha": [0.01, 0.3], "n_neighbors": [2, 7], "n_estimators": [2, 5]}


def make_estimator(name, spec):
    estimator = pkgutil.resolve_name(f"{spec.module}:{name}")()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    if spec.module == "lightgbm":
        estimator.set_params(verbose=-1)
    if spec.module in ("lightgbm", "xgboost"):
        estimator.set_params(n_estimators=100, n_jobs=1)
    return estimator


@pytest.mark.parametrize(("sweep", "name", "spec"), SPECS)
def test_supports_accepts_every_default_parameter_and_method(sweep, name, spec):
    """This fails when a library adds a parameter, which needs a review and then a rule."""
    estimator = make_estimator(name, spec)
    for method in "predict", "decision_function", "predict_proba":
        is_accepted = sweep.supports(type(estimator), estimator.get_params(deep=False), method)
        assert is_accepted == hasattr(estimator, method), method


@pytest.mark.parametrize(("sweep", "name", "spec"), EXACT_SPECS)
def test_search_of_pipeline_matches_grid_search_without_separate_fits(
    sweep, name, spec, monkeypatch
):
    X, y = make_classification(90, 5, random_state=0)
    estimator = make_estimator(name, spec)
    pipeline, step = make_pipeline(StandardScaler(), estimator), name.lower()
    values = SMALL_GRID | {"max_iter": SMALL_GRID["n_estimators"]}
    keys = sweep.varying_parameters & values.keys() & estimator.get_params().keys()
    grid = {f"{step}__{key}": values[key] for key in keys}
    scoring = ["accuracy", "roc_auc"] if is_classifier(estimator) else ["r2"]
    options = {"cv": 2, "scoring": scoring, "refit": False, "return_train_score": True}
    fit_params = {}
    if has_fit_parameter(estimator, "sample_weight"):
        fit_params[f"{step}__sample_weight"] = np.arange(90) % 3 + 0.5
    expected = GridSearchCV(pipeline, grid, **options).fit(X, y, **fit_params).cv_results_
    monkeypatch.delattr(Worker, "_fit_estimator")
    actual = SearchCV(pipeline, grid, **options).fit(X, y, **fit_params).cv_results_
    assert actual["params"] == list(ParameterGrid(grid))
    for split in "train", "test":
        for metric in scoring:
            key = f"mean_{split}_{metric}"
            np.testing.assert_allclose(actual[key], expected[key], atol=1e-7)


def test_supports_rejects_unknown_parameter():
    assert not RidgeSweep().supports(Ridge, Ridge().get_params() | {"new": 0}, "predict")


def test_supports_rejects_subclass_of_same_name():
    assert not is_supported(RidgeSweep(), type("Ridge", (Ridge,), {})())


def test_registry_imports_no_optional_library():
    modules = "numba xgboost lightgbm sklearn.ensemble"
    code = f"import sys, hpopt.sweeps.registry; print(*sys.modules.keys() & {modules.split()})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
