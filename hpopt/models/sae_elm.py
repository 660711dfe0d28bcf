"""The self-adaptive evolutionary ELM (SaE-ELM) of Cao, Lin and Huang (2012)."""

from typing import Any

import numpy as np

from hpopt.models.network import NetworkClassifier
from hpopt.models.voting import derive_member_seeds
from hpopt.solvers.design import DesignMatrix, TrainingSet
from hpopt.solvers.differential_evolution import Fitness, evolve_population
from hpopt.solvers.least_squares import factorize_design
from hpopt.utils.validation import check_parameter

MAX_POPULATION_WEIGHTS = 2**25


class SaEELMClassifier(NetworkClassifier):
    """An ELM whose hidden layer is optimized by self-adaptive differential evolution.

    A layer's loss is the training RMSE with least-squares output weights. A fit solves
    `population_size * (generations + 1)` such problems, and keeps the layer with the lowest loss.

    Parameters
    ----------
    n_hidden : int, default=30
    activation, class_weight, random_state
        As for `ELMClassifier`, whose random layer is the first of the initial population.
    alpha : float, default=0.1
        Ridge penalty on the output weights.
    population_size : int, default=20
        Number of hidden layers, from 6 to 1,000.
    generations : int, default=20
    tol : float, default=0.015
        If the relative difference between the losses of a trial layer and its target is at most
        this, the one whose output weights have the smaller norm is selected.

    Attributes
    ----------
    output_weights_ : ndarray of shape (n_hidden, n_classes)
    loss_curve_ : list of float
        The lowest RMSE so far, for the initial population and after each generation.
    strategy_probabilities_ : ndarray of shape (4,)
        The final probabilities of DE/rand/1, rand-to-best/2, rand/2 and current-to-rand/1.
    """

    def __init__(
        self,
        n_hidden: int = 30,
        *,
        activation: str = "sigmoid",
        alpha: float = 0.1,
        population_size: int = 20,
        generations: int = 20,
        tol: float = 0.015,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.population_size = population_size
        self.generations = generations
        self.tol = tol
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None:
        n_weights = int(self.population_size) * int(self.n_hidden) * (self.n_features_in_ + 1)
        check_parameter(
            "population_size * n_hidden * (n_features + 1)",
            n_weights,
            n_weights <= MAX_POPULATION_WEIGHTS,
            f"at most {MAX_POPULATION_WEIGHTS:,}",
            "Reduce one of them, or use ELMClassifier.",
        )
        *layer_seeds, evolution_seed = derive_member_seeds(seed, self.population_size + 1)
        layers = [
            training_set.layer_sampler.sample_layer(self.activation, self.n_hidden, layer_seed)
            for layer_seed in layer_seeds
        ]
        make_layer = layers[0].replace_node_parameters
        population = np.stack([layer.get_node_parameters() for layer in layers])
        total_weight = training_set.loss_weight.sum() * training_set.n_outputs

        def solve_output_weights(design: DesignMatrix) -> np.ndarray:
            return factorize_design(design, self.alpha).solve_prefix(self.n_hidden)

        def compute_fitness(node_parameters: np.ndarray) -> Fitness:
            design = DesignMatrix(training_set, make_layer(node_parameters), cache_blocks=True)
            weights = solve_output_weights(design)
            squared_error = sum(
                np.square(weights.T @ hidden - targets).sum()
                for hidden, targets, _ in design.iter_blocks()
            )
            rmse = np.sqrt(squared_error / total_weight)
            return Fitness(float(rmse), float(np.linalg.norm(weights)))

        result = evolve_population(
            compute_fitness,
            population,
            (population.min(axis=(0, 1)), population.max(axis=(0, 1))),
            self.generations,
            self.tol,
            np.random.default_rng(evolution_seed),
        )
        self.layer_ = make_layer(result.best_vector)
        self.output_weights_ = solve_output_weights(DesignMatrix(training_set, self.layer_))
        self.loss_curve_ = result.losses
        self.strategy_probabilities_ = result.strategy_probabilities
