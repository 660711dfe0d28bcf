import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.preprocessing import minmax_scale, scale

from hpopt import load_dataset
from hpopt.models.catalog import get_models
from hpopt.store.model_file import SavedModel, read_model_file, write_model_file

MODEL_KEYS = [
    (task_name, name)
    for task_name in ("classification", "regression")
    for name in get_models(task_name)
]
# Fewer iterations and trees, because these tests do not depend on them.
FAST_PARAMS = {"n_estimators": 15, "generations": 2}


@pytest.fixture(scope="module")
def schema():
    return load_dataset("superfamilies", features="ngram").schema


def get_central_value(dimension):
    match dimension:
        case {"int": [low, high]}:
            return (low + high) // 2
        case {"log2": [low, high]}:
            return 2 ** ((low + high) / 2)
        case {"log": [low, high]}:
            return np.sqrt(low * high)
        case [*values]:
            return values[(len(values) - 1) // 2]
    return dimension


def fit_central_candidate(task_name, name):
    """Fit the center of a default space, and return the estimator with held-out X and y."""
    if task_name == "classification":
        X, y = make_blobs(200, 5, centers=3, cluster_std=2, random_state=0)
    else:
        X, y = make_friedman1(200, 5, random_state=0)
        y = scale(y)
    X = minmax_scale(X, (-1, 1))
    model = get_models(task_name)[name]
    estimator = model.create_estimator()
    overrides = FAST_PARAMS | {"random_state": 0}
    params = {key: overrides[key] for key in overrides.keys() & estimator.get_params().keys()}
    params |= {key: get_central_value(dimension) for key, dimension in model.space.items()}
    return estimator.set_params(**params).fit(X[:130], y[:130]), X[130:], y[130:]


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize(("task_name", "name"), MODEL_KEYS)
def test_center_of_default_space_learns_its_task(task_name, name):
    estimator, X, y = fit_central_candidate(task_name, name)
    assert is_classifier(estimator) == (task_name == "classification")
    assert estimator.score(X, y) > (0.8 if is_classifier(estimator) else 0.5)


@pytest.mark.parametrize(("task_name", "name"), MODEL_KEYS)
def test_model_file_round_trip_needs_no_trust(task_name, name, schema, tmp_path):
    estimator, X, _ = fit_central_candidate(task_name, name)
    write_model_file(tmp_path / "model.zip", SavedModel("", [], schema, estimator))
    loaded = read_model_file(tmp_path / "model.zip", trust=()).pipeline
    assert_array_equal(loaded.predict(X), estimator.predict(X))
