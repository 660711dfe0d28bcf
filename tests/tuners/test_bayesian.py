import math
from collections import defaultdict

import numpy as np
import pytest

from hpopt import HpoptError, Integer, Real, Subset, maximize
from hpopt.space import Space
from hpopt.tuners import GP, Auto, CostModel
from hpopt.tuners.bayesian import warp_scores
from hpopt.tuners.gaussian_process import GaussianProcess
from support.tuning import SPACE_2D, SVM_SPACE, compute_cone, get_candidates, start_tuner


def run_batches(tuner, objective, max_evals):
    """Return the batches of candidates, without the search's own deduplication."""
    batches = []
    while sum(map(len, batches)) < max_evals and len(points := tuner.ask()):
        batches.append(tuner.space.decode(points))
        tuner.tell(np.array([objective(params) for params in batches[-1]], float))
    return batches


def test_gp_finds_branin_minimum():
    def compute_branin(params):
        x, y = params["x"], params["y"]
        square = (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2
        return -(square + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10)

    space = {"x": Real(-5, 10), "y": Real(0, 15)}
    results = [
        maximize(compute_branin, space, tuner="gp", max_evals=50, random_state=s) for s in range(3)
    ]
    assert [-result.best_score for result in results] == pytest.approx([0.397887] * 3, abs=0.02)


def test_gp_finds_optimum_of_conditional_space():
    def compute_score(params):
        if params["kernel"] == "linear":
            return -3 - abs(math.log2(params["C"]))
        return compute_cone(params) - 2 * (params["loss"] != "c")

    space = [
        {"kernel": "linear", "C": SVM_SPACE["C"]},
        {"kernel": "rbf", "loss": ["a", "b", "c", "d"]} | SVM_SPACE,
    ]
    scores = [
        maximize(compute_score, space, tuner="gp", max_evals=100, random_state=seed).best_score
        for seed in range(8)
    ]
    assert np.quantile(scores, 0.3) > -0.3  # The linear kernel is a local optimum at -3.


def test_gp_finds_optimum_in_corner():
    space = {name: Real(0, 1) for name in "abcd"}
    result = maximize(lambda p: sum(p.values()), space, tuner="gp", max_evals=30, random_state=0)
    assert result.best_score > 3.95


def test_gp_uses_order_of_numeric_lists():
    space = {"a": range(200), "b": np.geomspace(1e3, 1e-3, 61)}
    result = maximize(
        lambda params: -abs(params["a"] - 77) / 100 - abs(math.log10(params["b"]) - 1) / 3,
        space,
        tuner="gp",
        max_evals=60,
        random_state=0,
    )
    assert result.best_params == pytest.approx({"a": 77, "b": 10})


@pytest.mark.filterwarnings("ignore:.* trials failed")
def test_gp_avoids_region_where_trials_fail():
    def compute_score(params):
        return math.nan if params["x"] > 0 else -math.hypot(params["x"] + 0.4, params["y"])

    candidates = get_candidates(SPACE_2D, "gp", compute_score, max_evals=50)
    assert sum(params["x"] > 0 for params in candidates[10:]) < 10  # Random search: about 20.


def test_gp_proposes_each_candidate_once_then_stops():
    space = Space([{"n": Integer(1, 12, log=True), "kind": ["a", "b", "c"]}, {"s": Subset(3)}])
    tuner = start_tuner(GP(), space)
    tuner.observe(space.encode([{"s": (0,)}]), np.zeros(1))
    batches = run_batches(tuner, lambda params: params.get("n", 0), 100)
    keys = [space.make_candidate_key(params) for batch in batches for params in batch]
    assert len(keys) == len(set(keys)) == space.size - 1


def test_gp_bounds_training_set_and_batch_size(monkeypatch):
    sample_counts = []
    fit = GaussianProcess.fit

    def record_fit(self, X, y):
        sample_counts.append(len(y))
        fit(self, X, y)

    monkeypatch.setattr(GaussianProcess, "fit", record_fit)
    batches = run_batches(start_tuner(GP(), SVM_SPACE), compute_cone, 600)
    assert (max(sample_counts), max(map(len, batches))) == (120, 30)


@pytest.mark.parametrize("sizes", [Integer(10, 1000, log=True), range(1000, 0, -10)])
@pytest.mark.parametrize(("evaluations", "expected_size"), [(50, 1), (100, 2), (None, 10)])
def test_gp_proposes_smaller_values_of_free_parameter(sizes, evaluations, expected_size):
    tuner = GP()
    tuner.cost_model = CostModel(free_parameters=frozenset({"n_estimators"}))
    start_tuner(tuner, SVM_SPACE | {"n_estimators": sizes}, evaluations)
    groups = defaultdict(list)
    for params in tuner.space.decode(tuner.ask()):
        groups[params["C"], params["gamma"]].append(params["n_estimators"])
    assert max(map(len, groups.values())) == expected_size
    assert all(group[0] == max(group) for group in groups.values())


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [(Integer(10, 1000), 1000), ([10, 20, 40, 80, 160], 300), ([10, 20], 200), (100, 200)],
)
@pytest.mark.parametrize("tuner_class", [GP, Auto])
def test_default_budget_allows_100_fits(tuner_class, sizes, expected):
    tuner, space = tuner_class(), Space(SVM_SPACE | {"n_estimators": sizes})
    assert tuner.get_default_budget(space) == 200
    tuner.cost_model = CostModel(free_parameters=frozenset({"n_estimators"}))
    assert tuner.get_default_budget(space) == expected


def test_gp_rejects_space_wider_than_limit():
    with pytest.raises(HpoptError, match=r"up to 1,000 .* got 1,001"):
        maximize(lambda params: 0, {"columns": Subset(1001)}, tuner="gp")


@pytest.mark.parametrize(
    "scores",
    [[-np.inf, -1e308, 0, 1e308, np.inf], [-np.inf, 0], [1, 1 + 1e-15], [-1e300, 0, 1e-300, 1]],
)
def test_warp_scores_is_increasing_and_standardized(scores):
    targets = warp_scores(np.array(scores, float))
    assert (np.diff(targets) >= 0).all()
    assert (targets.mean(), targets.std()) == pytest.approx((0, 1))
