import math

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


def decode_values(dimension, *coordinates):
    return [
        params["x"] for params in Space({"x": dimension}).decode(np.array(coordinates)[:, None])
    ]


def test_range_decodes_bounds_exactly():
    assert decode_values(Log2(-5, 16), 0, 2 / 21, 1) == [2**-5, 2**-3, 2**16]
    assert decode_values(Real(0.1, 0.5), 0, 0.5, 1) == [0.1, 0.3, 0.5]
    assert decode_values(Real(1e-20, 3e-20), 0.5) == pytest.approx([2e-20], rel=1e-9, abs=0)


def test_discrete_values_have_equal_bins():
    coordinates = (np.arange(300) + 0.5) / 300
    assert decode_values(Integer(-1, 1), *coordinates) == [-1] * 100 + [0] * 100 + [1] * 100
    assert decode_values(["a", "b"], 0, 0.49, 0.5, 1) == ["a", "a", "b", "b"]


def test_distribution_decodes_finite_quantiles():
    assert decode_values(stats.loguniform(0.01, 100), 0.5) == pytest.approx([1])
    assert np.isfinite(decode_values(stats.norm(), 0, 1)).all()
    counts = decode_values(stats.randint(2, 5), 0, 0.5, 1)
    assert counts == [2, 3, 4]
    assert type(counts[0]) is int
    assert Space({"x": stats.randint(2, 5)}).size == 3


def test_subset_is_sorted_and_nonempty():
    points = np.array([[0.9, 0.1, 0.6], [0.1, 0.3, 0.2]])
    assert Space({"s": Subset(3)}).decode(points) == [{"s": (0, 2)}, {"s": (1,)}]
    assert Space({"s": Subset(1)}).decode(np.empty((1, 0))) == [{"s": (0,)}]


def test_choice_preserves_object_identity():
    choices = [{"a": 1}, np.eye(2), object()]
    assert all(a is b for a, b in zip(decode_values(choices, 0, 0.5, 1), choices, strict=True))


def test_choice_merges_only_equivalent_values():
    assert Space({"x": [1, 1.0, True, "1", (1,), [1]]}).size == 6
    assert Space({"x": [1, np.int64(1), 2.0, np.float64(2), {0: 1}, {0: 1}]}).size == 3


def test_log_real_matches_loguniform_quantiles():
    quantiles = np.linspace(0, 1, 101)
    expected = stats.loguniform(3e-7, 42).ppf(quantiles)
    assert decode_values(Real(3e-7, 42, log=True), *quantiles) == pytest.approx(expected, rel=1e-10)


def test_log_integer_matches_rounded_loguniform_quantiles():
    quantiles = np.random.default_rng(0).random(1000)
    expected = stats.loguniform(2.5, 300.5).ppf(quantiles).round().tolist()
    assert decode_values(Integer(3, 300, log=True), 0, 1, *quantiles) == [3, 300, *expected]


def test_log_integer_cardinality_separates_all_values():
    dimension = Integer(1, 100, log=True)
    coordinates = (np.arange(dimension.cardinality) + 0.5) / dimension.cardinality
    assert set(decode_values(dimension, *coordinates)) == set(range(1, 101))


@pytest.mark.parametrize("bounds", [(1e-3, 100), (1e-3, 1000), (0.1, 10), (1e-5, 0.1), (1, 100)])
def test_log2_rejects_values_given_as_exponents(bounds):
    with pytest.raises(HpoptError, match=rf"Real\({bounds[0]}, {bounds[1]}, log=True\)"):
        Log2(*bounds)


@pytest.mark.parametrize("bounds", [(0, 10), (0.5, 4), (1, 30), (-100, 100), (math.log2(1.01), 70)])
def test_log2_accepts_plausible_exponents(bounds):
    assert decode_values(Log2(*bounds), 0, 1) == pytest.approx([2.0**bound for bound in bounds])


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Real(2, 1), "low must be <= high=1, got 2. Swap"),
        (lambda: Real(0, math.nan), "high must be a finite number, got nan"),
        (lambda: Real(0, 1, log=True), "low must be > 0 with log=True, got 0"),
        (lambda: Integer(0, 9, log=True), "low must be > 0 with log=True, got 0"),
        (lambda: Log2(0.001, 1000), "exponents"),
        (lambda: Integer(1, 2.5), "high must be an integer, got 2.5"),
        (lambda: Subset(0), "n must be an integer from 1"),
    ],
)
def test_dimension_rejects_invalid_arguments(construct, message):
    with pytest.raises(HpoptError, match=message):
        construct()
