import numpy as np
import pytest

from hpopt import ELMClassifier, HpoptError, VELMClassifier
from support.elm_problems import make_problem


@pytest.mark.parametrize(
    "params",
    [
        {"n_hidden": 0},
        {"n_hidden": 2.5},
        {"n_hidden": 10**9},
        {"n_estimators": 0},
        {"activation": "relu"},
        {"alpha": -1},
        {"alpha": float("nan")},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"random_state": -1},
    ],
)
def test_fit_error_names_invalid_parameter(params):
    with pytest.raises(HpoptError, match=f"{next(iter(params))} must be"):
        VELMClassifier(**params).fit(*make_problem())


def test_fit_rejects_negative_sample_weight():
    X, y = make_problem()
    with pytest.raises(HpoptError, match="sample_weight"):
        ELMClassifier().fit(X, y, -np.ones(len(y)))
