"""Self-adaptive differential evolution, with the selection rule of SaE-ELM.

Each trial vector comes from one of four mutation strategies, chosen in proportion to its success
rate over the last `_LEARNING_PERIOD` generations. F and CR are sampled for each trial vector.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MIN_POPULATION_SIZE = 6
"""DE/rand/2 needs five vectors besides the target."""
STRATEGIES = ("rand/1", "rand-to-best/2", "rand/2", "current-to-rand/1")
_LEARNING_PERIOD = 5
_MIN_SUCCESS_RATE = 0.01  # keeps every strategy in use


class Fitness(NamedTuple):
    loss: float
    complexity: float
    """Decides between vectors whose losses are within the tolerance. Lower is better."""


class EvolutionResult(NamedTuple):
    best_vector: np.ndarray
    losses: list[float]
    """The lowest loss so far, for the initial population and after each generation."""
    strategy_probabilities: np.ndarray


def evolve_population(
    compute_fitness: Callable[[np.ndarray], Fitness],
    population: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    generations: int,
    tol: float,
    rng: np.random.Generator,
) -> EvolutionResult:
    """Minimize the loss within `bounds`. The first axis of `population` indexes its vectors."""
    fitnesses = [compute_fitness(vector) for vector in population]
    best_index = int(np.argmin([fitness.loss for fitness in fitnesses]))
    best_vector = population[best_index].copy()
    best_loss = fitnesses[best_index].loss
    losses = [best_loss]
    probabilities = np.full(len(STRATEGIES), 1 / len(STRATEGIES))
    history: deque[np.ndarray] = deque(maxlen=_LEARNING_PERIOD)
    for _ in range(generations):
        parents = population
        population = parents.copy()
        counts = np.zeros((2, len(STRATEGIES)))  # successes and attempts
        for index, strategy in enumerate(
            rng.choice(len(STRATEGIES), len(parents), p=probabilities)
        ):
            trial = make_trial_vector(STRATEGIES[strategy], parents, index, best_vector, rng)
            trial = np.clip(trial, *bounds)
            fitness = compute_fitness(trial)
            is_success = is_preferred(fitness, fitnesses[index], tol)
            counts[:, strategy] += is_success, 1
            if is_success:
                population[index] = trial
                fitnesses[index] = fitness
            if fitness.loss < best_loss:
                best_vector = trial
                best_loss = fitness.loss
        losses.append(best_loss)
        history.append(counts)
        if len(history) == _LEARNING_PERIOD:
            successes, attempts = np.sum(history, axis=0)
            success_rates = successes / np.maximum(attempts, 1) + _MIN_SUCCESS_RATE
            probabilities = success_rates / success_rates.sum()
    return EvolutionResult(best_vector, losses, probabilities)


def is_preferred(trial: Fitness, target: Fitness, tol: float) -> bool:
    """Compare losses, or complexities if the losses differ by at most `tol` of the target's."""
    if abs(trial.loss - target.loss) <= tol * target.loss:
        return trial.complexity < target.complexity
    return trial.loss < target.loss


def make_trial_vector(
    strategy: str,
    population: np.ndarray,
    index: int,
    best_vector: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Mutate the target `population[index]`, and apply binomial crossover."""
    target = population[index]
    other_indices = np.delete(np.arange(len(population)), index)
    r1, r2, r3, r4, r5 = population[rng.choice(other_indices, 5, replace=False)]
    F = rng.normal(0.5, 0.3)
    if strategy == "current-to-rand/1":  # rotation invariant, so it has no crossover
        return target + rng.random() * (r1 - target) + F * (r2 - r3)
    if strategy == "rand/1":
        mutant = r1 + F * (r2 - r3)
    elif strategy == "rand/2":
        mutant = r1 + F * (r2 - r3 + r4 - r5)
    else:
        mutant = r1 + F * (best_vector - r1 + r2 - r3 + r4 - r5)
    crossover_rate = rng.normal(0.5, 0.1)
    mask = rng.random(target.shape) < crossover_rate
    mask.flat[rng.integers(target.size)] = True
    return np.where(mask, mutant, target)
