import json
import math
import pickle

import numpy as np
import pytest
from scipy import stats

from hpopt import (
    HpoptError,
    Integer,
    Log2,
    Real,
    Subset,
)
from hpopt.space import Space

KERNELS = [
    {"kernel": "linear", "C": Log2(-5, 5)},
    {"kernel": "rbf", "C": Log2(-5, 5), "gamma": Log2(-9, 1)},
    {"kernel": "poly", "C": Log2(-2, 9), "degree": [2, 3]},
]


def test_space_allocates_no_columns_for_fixed_values():
    space = Space({"a": "rbf", "b": None, "c": {0: 2}, "d": Real(1, 1), "e": [5]})
    assert (space.width, space.size, space.describe()) == (0, 1, [])
    assert space.decode(np.empty((1, 0))) == [{"a": "rbf", "b": None, "c": {0: 2}, "d": 1, "e": 5}]


def test_decode_ignores_inactive_parameters():
    space = Space(KERNELS)
    first, second = space.decode(np.array([[0, 0.5, 0, 0, 0], [0.3, 0.5, 1, 1, 1]]))
    assert first == {"kernel": "linear", "C": 1}
    assert space.make_candidate_key(first) == space.make_candidate_key(second)


def test_describe_merges_alternatives():
    descriptions = pickle.loads(pickle.dumps(Space(KERNELS))).describe()
    assert descriptions == [
        {"name": "kernel", "kind": "choice", "choices": ["linear", "rbf", "poly"]},
        {"name": "C", "kind": "log2", "low": -5, "high": 9},
        {"name": "gamma", "kind": "log2", "low": -9, "high": 1},
        {"name": "degree", "kind": "choice", "choices": [2, 3]},
    ]


def test_describe_returns_strict_json():
    spec = {"a": [math.inf, np.int64(2), len], "b": stats.expon(), "c": Subset(np.int64(3))}
    assert len(json.loads(json.dumps(Space(spec).describe(), allow_nan=False))) == 3


def test_size_exceeds_float_range():
    assert Space({"s": Subset(2000)}).size == 2**2000 - 1
    assert Space({"s": Subset(2000), "x": Real(0, 1)}).size == math.inf


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Space({"C": []}), "'C'.*empty"),
        (lambda: Space({"C": {1, 2}}), "Give a list"),
        (lambda: Space({"C": [Real(0, 1)]}), "would not be searched"),
        (lambda: Space({"adam": {"rate": Real(0, 1)}}), "'adam'.*would not be searched"),
        (lambda: Space({"layers": [(8, Real(0, 1))]}), "would not be searched"),
        (lambda: Space({"C": range(10**12)}), "Integer"),
        (lambda: Space({"C": stats.loguniform}), "valid arguments"),
        (lambda: Space({"C": stats.uniform(0, -1)}), "valid arguments"),
        (lambda: Space({1: [2]}), "string"),
        (lambda: Space([]), "list of such dicts"),
        (lambda: Space("C"), "list of such dicts"),
    ],
)
def test_space_rejects_invalid_spec(construct, message):
    with pytest.raises(HpoptError, match=message):
        construct()


def test_describe_reports_log_scale_after_pickling():
    space = pickle.loads(pickle.dumps(Space({"n": Integer(1, 9, log=True)})))
    assert space.describe() == [{"name": "n", "kind": "integer", "low": 1, "high": 9, "log": True}]


def test_space_accepts_another_space():
    points = np.random.default_rng(0).random((20, 5))
    assert Space(Space(KERNELS)).decode(points) == Space(KERNELS).decode(points)


MIXED = {
    "real": Real(-3, 7),
    "log_real": Real(1e-5, 10, log=True),
    "log2": Log2(-5, 16),
    "integer": Integer(-4, 900),
    "log_integer": Integer(1, 5000, log=True),
    "choice": ["a", None, (1, 2), 1, 1.0],
    "subset": Subset(5),
    "poisson": stats.poisson(4),
    "fixed": 7,
}


@pytest.mark.parametrize("spec", [MIXED, KERNELS, {}])
def test_encode_inverts_decode(spec):
    space = Space(spec)
    points = np.random.default_rng(0).uniform(-0.1, 1.1, (100, space.width)).clip(0, 1)
    candidates = space.decode(points)
    decoded = space.decode(space.encode(candidates))
    assert [*map(space.make_candidate_key, decoded)] == [*map(space.make_candidate_key, candidates)]


@pytest.mark.parametrize("spec", [MIXED, KERNELS])
def test_snap_points_equals_encoding_of_candidates(spec):
    space = Space(spec)
    points = np.random.default_rng(0).random((100, space.width))
    assert space.snap_points(points) == pytest.approx(space.encode(space.decode(points)))


def test_encode_gives_quantile_of_distribution():
    assert Space({"x": stats.loguniform(0.01, 100)}).encode([{"x": 10}]).item() == pytest.approx(
        0.75
    )


def test_complete_params_adds_fixed_values_and_keeps_reals_exact():
    space = Space({"kernel": "rbf", "C": Log2(-5, 5), "layers": [(5,), (5, 5)], "n": Integer(1, 9)})
    params = space.complete_params({"C": 10, "layers": [5, 5], "n": np.int64(3)})
    assert repr(params) == "{'kernel': 'rbf', 'C': 10.0, 'layers': (5, 5), 'n': 3}"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"kernel": "linear", "C": 64}, r"C must be in Log2\(low=-5, high=5\), got 64"),
        ({"kernel": "linear", "C": "1"}, "C must be in"),
        ({"kernel": "linear", "C": math.nan}, "C must be in"),
        ({"kernel": "rbf", "C": 1}, "gamma is missing"),
        ({"kernel": "poly", "C": 1, "degree": 4}, r"degree must be in \[2, 3\], got 4"),
        ({"kernel": "linear", "C": 1, "gamma": 1}, "gamma is not in the alternative"),
        ({"C": 1, "gama": 1}, "Did you mean 'gamma'"),
        ("C", "must be a dict"),
    ],
)
def test_encode_rejects_candidate_outside_space(params, message):
    with pytest.raises(HpoptError, match=message):
        Space(KERNELS).encode([params])


@pytest.mark.parametrize(
    ("name", "value"),
    [("integer", 2.5), ("subset", ()), ("subset", (5,)), ("poisson", 1.5), ("fixed", 8)],
)
def test_encode_rejects_value_outside_dimension(name, value):
    with pytest.raises(HpoptError, match=f"{name} must be in"):
        Space({name: MIXED[name]}).encode([{name: value}])
