import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold

import hpopt
from hpopt.space import Space
from hpopt.store.database import Database
from hpopt.store.search_fingerprint import SearchInputs, check_search_fingerprint

FORMAT_1_STORE = Path(__file__).parents[1] / "fixtures/format_1/search_cv_stores/tuner_name"
X, y = load_iris(return_X_y=True)
INPUTS = SearchInputs(
    X=X,
    y=y,
    folds=list(StratifiedKFold(3).split(X, y)),
    fit_params={},
    score_params={},
    estimator=hpopt.ELMClassifier(),
    space=Space({"n_hidden": hpopt.Integer(5, 60), "activation": ["sigmoid", "gaussian"]}),
    tuner="auto",
    scoring="f1_macro",
    objective_metric=None,
    error_score=np.nan,
    trial_seconds=None,
    return_train_score=False,
    seed=0,
)


@pytest.fixture
def database(tmp_path):
    with Database(shutil.copytree(FORMAT_1_STORE, tmp_path / "store"), write=True) as database:
        yield database


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"X": X + 1}, "data: the contents changed"),
        ({"scoring": "accuracy"}, "scoring: the contents changed"),
        ({"seed": 1}, "seed: stored 0, current 1"),
    ],
)
def test_check_search_fingerprint_rejects_changed_format_1_search(database, changes, expected):
    with pytest.raises(hpopt.HpoptError, match=expected):
        check_search_fingerprint(database, replace(INPUTS, **changes))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"y": y[::-1]}, "data.y: the contents changed"),
        ({"estimator": hpopt.ELMClassifier(n_hidden=3)}, "estimator.n_hidden: .* current 3"),
        ({"tuner": "ga"}, "tuner: stored auto, current ga"),
        (
            {"space": Space({"n_hidden": hpopt.Integer(5, 70), "activation": ["sigmoid"]})},
            r"param_grid.n_hidden.high: stored 60, current 70",
        ),
        (
            {"space": Space({"alpha": [1]})},
            r"param_grid: stored \[n_hidden, activation\], current \[alpha\]",
        ),
        ({"error_score": 0}, "error_score: stored NaN, current 0"),
    ],
)
def test_check_search_fingerprint_rejects_changes_after_migration(database, changes, expected):
    check_search_fingerprint(database, INPUTS)
    check_search_fingerprint(database, INPUTS, new_option=None)
    with pytest.raises(hpopt.HpoptError, match=expected):
        check_search_fingerprint(database, replace(INPUTS, **changes))
