import math

import numpy as np
import pytest

from hpopt import (
    GeneticAlgorithm,
)
from hpopt.space import Space
from support.tuning import SVM_SPACE, start_tuner


def test_ga_applies_one_point_crossover_to_16_bit_genes_in_key_order():
    def encode_chromosomes(points):
        assert np.allclose(points * 65535, (points * 65535).round(), atol=1e-6, rtol=0)
        return [
            "".join(f"{round(coordinate * 65535):016b}" for coordinate in point) for point in points
        ]

    space = {"gamma": SVM_SPACE["gamma"], "C": SVM_SPACE["C"]}
    tuner = start_tuner(GeneticAlgorithm(6, 5, crossover=1, mutation=0), space)
    parents = encode_chromosomes(tuner.ask())
    tuner.tell(np.zeros(6))
    children = set(encode_chromosomes(tuner.ask()))
    assert children <= {a[:cut] + b[cut:] for a in parents for b in parents for cut in range(32)}
    assert children - set(parents)
    assert tuner.space.decode(np.array([[1.0, 0.0]])) == [{"gamma": 8, "C": 2**-5}]


@pytest.mark.parametrize(
    ("roulette", "scores", "probabilities"),
    [
        ("raw", [0.2, 0.3, 0.5], [0.2, 0.3, 0.5]),
        ("windowed", [0.6, 0.65, 0.7], [0, 1 / 3, 2 / 3]),
        ("raw", [-3, -2, -1], [0, 1 / 3, 2 / 3]),
        ("raw", [0, 0, 0], [1 / 3] * 3),
        ("windowed", [0, -math.inf, 0], [0.5, 0, 0.5]),
        ("windowed", [-math.inf] * 3, [1 / 3] * 3),
    ],
)
def test_ga_roulette_gives_expected_probabilities(roulette, scores, probabilities):
    tuner = start_tuner(
        GeneticAlgorithm(900, 1, crossover=0, mutation=0, roulette=roulette), SVM_SPACE
    )
    group_by_point = {tuple(point): index % 3 for index, point in enumerate(tuner.ask())}
    tuner.tell(np.tile(np.array(scores, float), 300))
    counts = np.bincount([group_by_point[tuple(point)] for point in tuner.ask()], minlength=3)
    assert counts / 900 == pytest.approx(probabilities, abs=0.05)


def test_ga_resolves_default_options_from_budget():
    options = GeneticAlgorithm().resolve_options(Space(SVM_SPACE), 200)
    assert options == {"population": 20, "elite": 20, "renew": True}


def test_ga_keeps_elite_with_mutation_rate_one():
    tuner = start_tuner(GeneticAlgorithm(4, 9, crossover=0, mutation=1), SVM_SPACE)
    best = tuner.ask()[2]
    tuner.tell(np.array([0, 0, 1.0, 0]))
    for _ in range(5):
        tuner.tell(np.zeros(4))
        assert np.allclose(tuner.ask(), 1 - best)  # The only parent, with every bit flipped.
