"""A binary genetic algorithm on DEAP's operators."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from hpopt.space import Space
from hpopt.tuners.base import EMPTY_BATCH, Tuner, get_default_max_evals
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.tuners.initialization import sample_initial_points
from hpopt.tuners.operators import make_genetic_operators
from hpopt.utils.validation import check_choice, check_integer, check_real

type Chromosome = list[int]

_MAX_POPULATION = 10_000
_BINS_PER_CHILD = 15
_MAX_FEATURE_DROP_RATE = 0.4
_MAX_MUTATION_ATTEMPTS = 12


@dataclass
class GeneticAlgorithm(Tuner):
    """Roulette selection, one-point crossover, bit mutation and elitism.

    A chromosome has one gene for each parameter, in the order of the space's keys, and one bit for
    each feature of a `Subset`.

    Parameters
    ----------
    population : int, optional
        The number of individuals. By default it grows with the budget.
    generations : int, optional
        The number of generations after the initial one. By default the budget ends the search.
    crossover : float, default=0.7
        The probability that a pair of parents is recombined.
    mutation : float, default=0.0005
        The probability that a bit is flipped.
    elite : int, optional
        The number of best individuals that replace worse children. By default 1, or the whole
        population with `renew`.
    roulette : {"windowed", "raw"}, default="windowed"
        Whether the selection weight is the score minus the generation's minimum, or the score.
    bits : int, default=16
        The length of a gene.
    renew : bool, optional
        Whether a child that duplicates or nearly duplicates an earlier candidate is mutated until
        it is new. By default true, unless `generations` is given.
    """

    population: int | None = None
    generations: int | None = None
    crossover: float = 0.7
    mutation: float = 0.0005
    elite: int | None = None
    roulette: str = "windowed"
    bits: int = 16
    renew: bool | None = None
    method = "ga"

    def __post_init__(self) -> None:
        check_integer("population", self.population, 2, _MAX_POPULATION, allow_none=True)
        check_integer("generations", self.generations, 0, allow_none=True)
        check_integer("elite", self.elite, 0, self.population or _MAX_POPULATION, allow_none=True)
        check_real("crossover", self.crossover, 0, 1)
        check_real("mutation", self.mutation, 0, 1)
        check_integer("bits", self.bits, 2, 52)
        check_choice("roulette", self.roulette, ("windowed", "raw"))
        check_choice("renew", self.renew, (True, False, None))

    def _get_population_size(self, space: Space, evaluations: int | None) -> int:
        if self.population:
            return self.population
        evaluations = evaluations or get_default_max_evals(space)
        if self.generations is None:
            size = round(math.sqrt(2 * evaluations))
        else:
            size = math.ceil(evaluations / (self.generations + 1))
        return max(min(size, 100), 4, self.elite or 0)

    def plan(self, space: Space, evaluations: int | None) -> int | None:
        if self.generations is None:
            return None
        return self._get_population_size(space, evaluations) * (self.generations + 1)

    def resolve_options(self, space: Space, evaluations: int | None) -> dict[str, Any]:
        population = self._get_population_size(space, evaluations)
        renew = self.generations is None if self.renew is None else self.renew
        default_elite = population if renew else 1
        elite = default_elite if self.elite is None else self.elite
        return {"population": population, "elite": elite, "renew": renew}

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._operators = make_genetic_operators(rng)
        options = self.resolve_options(space, evaluations)
        self._population_size: int = options["population"]
        self._elite_size: int = options["elite"]
        self._replaces_duplicates: bool = options["renew"]
        self._proposed = CandidateSet(space)
        self._generation = 0

        gene_lengths = self._gene_lengths = np.where(space.subset_mask, 1, self.bits)
        self._gene_offsets = np.cumsum(gene_lengths) - gene_lengths
        self._bit_weights = np.array(
            [
                2.0**power / (2.0**length - 1)
                for length in gene_lengths.tolist()
                for power in reversed(range(length))
            ]
        )
        self._feature_bits = self._gene_offsets[space.subset_mask].tolist()
        self._parameter_bits = np.flatnonzero(np.repeat(~space.subset_mask, gene_lengths)).tolist()

        self._parents: list[Chromosome] = []  # Sorted by descending score.
        self._parent_scores = np.empty(0)
        self._children = self._initialize_population()
        if self._replaces_duplicates:
            self._replace_duplicates(self._children)

    def _initialize_population(self) -> list[Chromosome]:
        bits = self.rng.integers(2, size=(self._population_size, len(self._bit_weights)))
        points = sample_initial_points(self.space, self._population_size, self.rng)
        bits[:, self._feature_bits] = points[:, self.space.subset_mask] >= 0.5
        return bits.tolist()

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._proposed.add(self._quantize_points(points))
        best_indices = np.argsort(-scores, kind="stable")[: self._population_size]
        self._select_survivors(self._encode_points(points[best_indices]), scores[best_indices])
        if len(points) >= self._population_size:  # They replace the initial population.
            self._create_children()

    def ask(self) -> np.ndarray:
        if self.generations is not None and self._generation > self.generations:
            self.stop_reason = f"reached generations={self.generations}"
            return EMPTY_BATCH
        return self._decode_chromosomes(self._children)

    def tell(self, scores: np.ndarray) -> None:
        self._select_survivors(
            self._children + self._parents[: self._elite_size],
            np.concatenate([scores, self._parent_scores[: self._elite_size]]),
        )
        self._create_children()
        self._generation += 1

    def _create_children(self) -> None:
        children = self._children = self._select_parents()
        for parent1, parent2 in zip(children[::2], children[1::2], strict=False):
            if len(parent1) > 1 and self.rng.random() < self.crossover:
                self._operators.mate(parent1, parent2)
        for child in children:
            self._operators.mutate(child, self.mutation)
        if self._replaces_duplicates:
            self._replace_duplicates(children)

    def _encode_points(self, points: np.ndarray) -> list[Chromosome]:
        genes = (points * (2.0**self._gene_lengths - 1)).round().astype(np.int64)
        gene_ends = np.repeat(self._gene_offsets + self._gene_lengths, self._gene_lengths)
        shifts = gene_ends - 1 - np.arange(len(gene_ends))
        return (np.repeat(genes, self._gene_lengths, axis=1) >> shifts & 1).tolist()

    def _decode_chromosomes(self, chromosomes: list[Chromosome]) -> np.ndarray:
        if not self.space.width:
            return np.empty((len(chromosomes), 0))
        weighted_bits = np.array(chromosomes) * self._bit_weights
        return np.add.reduceat(weighted_bits, self._gene_offsets, axis=1).clip(0, 1)

    def _select_survivors(self, pool: list[Chromosome], scores: np.ndarray) -> None:
        """Keep the best of `pool` as parents. A tie goes to the smaller subset."""
        feature_counts = np.array(pool, bool)[:, self._feature_bits].sum(axis=1)
        order = np.lexsort((feature_counts, -scores))[: self._population_size]
        self._parents = [pool[index] for index in order]
        self._parent_scores = scores[order]

    def _select_parents(self) -> list[Chromosome]:
        """Return copies of the parents that roulette selection draws."""
        weights = self._compute_selection_weights(self._parent_scores).tolist()
        individuals = [
            SimpleNamespace(chromosome=chromosome, fitness=_Fitness(weight))
            for chromosome, weight in zip(self._parents, weights, strict=True)
        ]
        selected = self._operators.select(individuals, self._population_size)
        # DEAP returns too few if rounding puts a draw above the sum of the weights.
        selected += individuals[: self._population_size - len(selected)]
        return [list(individual.chromosome) for individual in selected]

    def _compute_selection_weights(self, scores: np.ndarray) -> np.ndarray:
        """Return weights that are finite, non-negative and not all zero, as DEAP requires."""
        finite_scores = scores[np.isfinite(scores)]
        if not len(finite_scores):
            return np.ones(len(scores))
        baseline = min(finite_scores.min(), 0) if self.roulette == "raw" else finite_scores.min()
        # Halving avoids overflow.
        weights = scores.clip(baseline, finite_scores.max()) / 2 - baseline / 2
        return weights / weights.max() if weights.any() else (scores > -np.inf).astype(float)

    def _replace_duplicates(self, children: list[Chromosome]) -> None:
        """Mutate duplicates in place, at an increasing rate, until they are new."""
        expected_flips = 2.0
        for _ in range(_MAX_MUTATION_ATTEMPTS):
            is_new = self._proposed.add(self._quantize_points(self._decode_chromosomes(children)))
            children = [child for child, new in zip(children, is_new, strict=True) if not new]
            if not children:
                return
            for child in children:
                self._force_mutation(child, expected_flips)
            expected_flips *= 1.5

    def _quantize_points(self, points: np.ndarray) -> np.ndarray:
        """Round ordinal columns, so that a change in the low bits counts as a duplicate.

        The number of bins grows with the generation, and stays far above the number of trials.
        """
        n_bins = _BINS_PER_CHILD * self._population_size * (self._generation + 1)
        n_axes = np.clip(self.space.ordinal_mask.sum(), 1, 2)
        bins_per_axis = 2 ** math.ceil(math.log2(n_bins) / n_axes)
        is_fine = np.array([count > 4 * bins_per_axis for count in self.space.cardinalities], bool)
        rounded = (points * bins_per_axis).round() / bins_per_axis
        return np.where(self.space.ordinal_mask & is_fine, rounded, points)

    def _force_mutation(self, child: Chromosome, expected_flips: float) -> None:
        """Flip random bits, and drop extra features so that subsets do not drift to half size."""
        selected = [bit for bit in self._feature_bits if child[bit]]
        unselected = [bit for bit in self._feature_bits if not child[bit]]
        groups = [group for group in (self._parameter_bits, selected, unselected) if group]
        for group in groups:
            bits = [child[bit] for bit in group]
            min_rate = self.rng.uniform(0, _MAX_FEATURE_DROP_RATE) if group is selected else 0
            rate = max(expected_flips / len(groups) / len(group), min_rate)
            self._operators.mutate(bits, min(rate, 0.5))
            for bit, value in zip(group, bits, strict=True):
                child[bit] = value


class _Fitness(float):
    """A float with the `values` attribute that DEAP's selection reads."""

    def __init__(self, value: float) -> None:
        self.values = (value,)
