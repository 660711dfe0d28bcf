import math

import numpy as np
import pytest

from hpopt import Optimizer
from hpopt.automl.families import DataShape, estimate_work_limit
from hpopt.automl.inputs import ModelInputs
from hpopt.automl.portfolio import Portfolio, select_validation_folds
from hpopt.data import Dataset


def make_portfolio(n_features=10, scoring="accuracy"):
    names = [f"x{index}" for index in range(n_features)]
    dataset = Dataset("rows", np.zeros((2, n_features)), np.array(["a", "b"]), ["1", "2"], names)
    return Portfolio(ModelInputs(dataset), scoring)


def compute_score(params):
    """Favor the SVM, with its optimum away from its initial points."""
    if params["model"] != "svm":
        return {"boosting": -20, "extra-trees": -30, "linear": -10}[params["model"]]
    return -abs(math.log2(params["C"] / 4)) - abs(math.log2(params["gamma"] / 0.5))


def run_portfolio(n_samples=500, n_classes=2, **budget):
    """Return the candidates that the tuner proposes, in order."""
    portfolio = make_portfolio()
    tuner = portfolio.create_tuner([(range(n_samples), ())], n_classes, bool(budget))
    optimizer = Optimizer(portfolio.build_space(), tuner=tuner, **budget)
    candidates = []
    while trials := optimizer.ask():
        for trial in trials:
            candidates.append(trial.params)
            optimizer.tell(trial.number, compute_score(trial.params))
    return candidates


def test_portfolio_tuner_climbs_to_optimum_of_best_family():
    assert max(run_portfolio(), key=compute_score) == {"model": "svm", "C": 4, "gamma": 0.5}


def test_portfolio_tuner_does_not_refine_worst_family():
    assert [params["model"] for params in run_portfolio()].count("extra-trees") == 1


def test_portfolio_tuner_tries_each_family_first():
    models = {params["model"] for params in run_portfolio(max_evals=4)}
    assert models == {"svm", "extra-trees", "linear", "boosting"}


def test_portfolio_tuner_continues_same_trials_with_larger_budget():
    default, extended = run_portfolio(), run_portfolio(max_evals=300)
    assert len(extended) == 300
    assert extended[: len(default)] == default


@pytest.mark.parametrize(("n_samples", "n_classes"), [(30, 2), (500, 30), (300_000, 2)])
def test_portfolio_tuner_stays_within_work_limit(n_samples, n_classes):
    shape = DataShape(n_samples, 10, n_classes if n_classes > 2 else 1)
    candidates = run_portfolio(n_samples, n_classes)
    work = 0
    for component in make_portfolio().components:
        points = {component.encode_point(p) for p in candidates if component.is_source(p)}
        work += sum(
            component.family.estimate_work(component.decode_point(p), shape) for p in points
        )
    assert 0 < work <= estimate_work_limit(shape)


def test_portfolio_omits_svm_if_scorer_needs_probabilities():
    components = make_portfolio(scoring="neg_log_loss").components
    assert [c.family.name for c in components] == ["extra-trees", "linear", "boosting"]


@pytest.mark.parametrize(("fold_size", "expected"), [(100, 5), (1000, 3), (1499, 3), (5000, 1)])
def test_select_validation_folds_keeps_fewer_large_folds(fold_size, expected):
    folds = [(index, range(fold_size)) for index in range(5)]
    assert select_validation_folds(folds) == folds[-expected:]
