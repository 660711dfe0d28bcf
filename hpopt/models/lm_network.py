"""The back-propagation baseline: every weight is trained, by Levenberg-Marquardt."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hpopt.errors import HpoptError
from hpopt.models.network import NetworkClassifier
from hpopt.solvers.design import TrainingSet
from hpopt.solvers.levenberg_marquardt import train_network

# The preconditioner takes cubic time in each of these.
MAX_TRAINED_NODES = 2_000
MAX_FEATURES = 5_000


class LMNetworkClassifier(NetworkClassifier):
    """A network of one hidden layer, fitted to ±1 targets by Levenberg-Marquardt.

    Parameters
    ----------
    n_hidden, activation, class_weight, random_state
        As for `ELMClassifier`, whose random layer is the starting point. Gaussian centers are
        trained, and their widths are fixed.
    alpha : float, default=0.1
        L2 penalty on all weights.
    max_iter : int, default=200
        Maximum number of steps. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=0.001
        Stop after two consecutive steps whose relative reduction of the objective is below this.

    Attributes
    ----------
    output_weights_ : ndarray of shape (n_hidden, n_classes)
    output_biases_ : ndarray of shape (n_classes,)
    loss_curve_ : list of float
        The objective per sample, after each step.
    n_iter_ : int
    """

    def __init__(
        self,
        n_hidden: int = 80,
        *,
        activation: str = "sigmoid",
        alpha: float = 0.1,
        max_iter: int = 200,
        tol: float = 1e-3,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None:
        if self.n_hidden > MAX_TRAINED_NODES or self.n_features_in_ > MAX_FEATURES:
            raise HpoptError(
                f"LMNetworkClassifier requires n_hidden <= {MAX_TRAINED_NODES:,} and n_features <="
                f" {MAX_FEATURES:,}, got {self.n_hidden:,} and {self.n_features_in_:,}."
                " Reduce them, or use ELMClassifier."
            )
        layer = training_set.layer_sampler.sample_layer(self.activation, self.n_hidden, seed)
        result = train_network(training_set, layer, float(self.alpha), self.max_iter, self.tol)
        self.layer_ = result.layer
        self.output_weights_ = result.output_weights
        self.output_biases_ = result.output_biases
        self.loss_curve_ = result.losses
        self.n_iter_ = len(result.losses)
        if not result.converged:
            message = f"Training did not converge in max_iter={self.max_iter} steps. Increase it."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _compute_outputs(self, X: np.ndarray) -> np.ndarray:
        return super()._compute_outputs(X) + self.output_biases_
