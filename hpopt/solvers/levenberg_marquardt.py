"""Levenberg-Marquardt for a network of one hidden layer, with no Jacobian in memory.

Minimize Σ weight · |output - target|² + α|θ|². Each step solves (JᵀJ + (α + μ)I) step = -gradient
by conjugate gradients, which need only products with J and Jᵀ: a pass through the network each.
Each layer's block of JᵀJ is close to a Kronecker product of two small matrices, whose inverse is
the preconditioner. Memory is O(n_samples · n_hidden), not quadratic in the number of weights.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpopt.solvers.design import TrainingSet
from hpopt.solvers.hidden_layer import HiddenLayer, hash_rows

_MAX_CG_STEPS = 10
_CG_TOLERANCE = 0.1
_MAX_REJECTED_STEPS = 12
_STEP_DTYPE = np.float32  # suffices for a trial step, whose loss is then computed in float64

type LinearMap = Callable[[np.ndarray], np.ndarray]


class NetworkObjective:
    """A network's residuals on a training set, as a function of the parameter vector θ.

    θ holds the hidden weights and biases, then the output weights and biases. The widths of
    Gaussian nodes are fixed, and not part of θ.
    """

    def __init__(self, training_set: TrainingSet, layer: HiddenLayer) -> None:
        # Merge duplicates and sort, so that rounding depends on neither order nor repeats.
        keys = hash_rows(training_set.X) + 1j * training_set.y
        _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        self.layer = layer
        self.loss_weight = np.bincount(inverse, training_set.loss_weight)
        self.targets = training_set.make_targets(indices)
        inputs = layer.make_inputs(training_set.X[indices])
        self.n_inputs = training_set.X.shape[1] + 1
        self.inputs = np.ascontiguousarray(inputs[:, : self.n_inputs])
        self._fixed_preactivations = (
            layer.weights[:, self.n_inputs :] @ inputs[:, self.n_inputs :].T
        )

    def split_parameters(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return views W1 (n_hidden, n_features + 1) and W2 (n_hidden + 1, n_outputs) of θ."""
        n_hidden = len(self.layer)
        offset = n_hidden * self.n_inputs
        return theta[:offset].reshape(n_hidden, -1), theta[offset:].reshape(n_hidden + 1, -1)

    def run_forward(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the hidden outputs with a final row of ones, and outputs minus targets."""
        W1, W2 = self.split_parameters(theta)
        hidden = np.ones((len(W2), len(self.inputs)))
        np.matmul(W1, self.inputs.T, out=hidden[:-1])
        hidden[:-1] += self._fixed_preactivations
        self.layer.apply_activation(hidden[:-1])
        return hidden, W2.T @ hidden - self.targets


class Jacobian:
    """The Jacobian J of the weighted residuals with respect to θ, as a linear operator."""

    def __init__(self, objective: NetworkObjective, theta: np.ndarray, hidden: np.ndarray) -> None:
        sqrt_weight = np.sqrt(objective.loss_weight)
        derivatives = objective.layer.compute_derivative(hidden[:-1])
        self._split_parameters = objective.split_parameters
        self._inputs = objective.inputs.astype(_STEP_DTYPE)
        self._hidden = (hidden * sqrt_weight).astype(_STEP_DTYPE)
        self._derivatives = (derivatives * sqrt_weight).astype(_STEP_DTYPE)
        self._W2 = objective.split_parameters(theta)[1][:-1].astype(_STEP_DTYPE)

    def matvec(self, direction: np.ndarray) -> np.ndarray:
        W1, W2 = self._split_parameters(direction)
        hidden_tangent = W1 @ self._inputs.T
        hidden_tangent *= self._derivatives
        return self._W2.T @ hidden_tangent + W2.T @ self._hidden

    def rmatvec(self, residuals: np.ndarray) -> np.ndarray:
        hidden_gradient = self._W2 @ residuals
        hidden_gradient *= self._derivatives
        return np.concatenate(
            [hidden_gradient @ self._inputs, self._hidden @ residuals.T], axis=None
        )

    def make_preconditioner(
        self, input_spectrum: tuple[np.ndarray, ...], shift: float
    ) -> LinearMap:
        """Approximate (JᵀJ + shift · I)⁻¹ from the eigenpairs of the input Gram matrix."""
        input_values, input_vectors = input_spectrum
        coupling = (self._derivatives @ self._derivatives.T) * (self._W2 @ self._W2.T)
        node_values, node_vectors = np.linalg.eigh(coupling)
        scales = 1 / (np.outer(np.abs(node_values), input_values) + shift)
        gram = (self._hidden @ self._hidden.T).astype(float)
        gram.flat[:: len(gram) + 1] += shift + 1e-6 * gram.trace()
        inverse_gram = np.linalg.inv(gram).astype(scales.dtype)

        def apply_preconditioner(vector: np.ndarray) -> np.ndarray:
            W1, W2 = self._split_parameters(vector)
            W1 = node_vectors @ (node_vectors.T @ W1 @ input_vectors * scales)
            return np.concatenate([W1 @ input_vectors.T, inverse_gram @ W2], axis=None)

        return apply_preconditioner


class TrainingResult(NamedTuple):
    layer: HiddenLayer
    output_weights: np.ndarray
    output_biases: np.ndarray
    losses: list[float]
    """The objective divided by the total weight, after each step."""
    converged: bool


def train_network(
    training_set: TrainingSet, layer: HiddenLayer, alpha: float, max_iter: int, tol: float
) -> TrainingResult:
    """Train from `layer` until two consecutive relative loss reductions are below `tol`."""
    objective = NetworkObjective(training_set, layer)
    total_weight = float(objective.loss_weight.sum())
    values, vectors = np.linalg.eigh(objective.inputs.T @ objective.inputs / len(objective.inputs))
    spectrum = np.abs(values).astype(_STEP_DTYPE), vectors.astype(_STEP_DTYPE)

    def compute_loss(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        with np.errstate(over="ignore", invalid="ignore"):  # an overflowing step is rejected
            hidden, residuals = objective.run_forward(theta)
            residuals *= np.sqrt(objective.loss_weight)
            return float(np.vdot(residuals, residuals) + alpha * (theta @ theta)), hidden, residuals

    initial_W2 = np.zeros((len(layer) + 1) * training_set.n_outputs)
    theta = np.concatenate([layer.weights[:, : objective.n_inputs], initial_W2], axis=None)
    loss, hidden, residuals = compute_loss(theta)
    damping = 1e-3 * total_weight
    losses: list[float] = []
    n_small_steps = 0
    while n_small_steps < 2 and len(losses) < max_iter:
        jacobian = Jacobian(objective, theta, hidden)
        negative_gradient = -(jacobian.rmatvec(residuals) + alpha * theta).astype(_STEP_DTYPE)
        previous_loss = loss
        for _ in range(_MAX_REJECTED_STEPS):
            shift = alpha + damping
            precondition = jacobian.make_preconditioner(spectrum, shift)
            step = _solve_conjugate_gradients(jacobian, shift, negative_gradient, precondition)
            trial_loss, trial_hidden, trial_residuals = compute_loss(theta + step)
            if trial_loss < loss:
                predicted_reduction = float(step @ negative_gradient + damping * (step @ step))
                gain_ratio = min((loss - trial_loss) / predicted_reduction, 1.0)
                damping *= max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3)  # Nielsen's rule
                theta = theta + step
                loss, hidden, residuals = trial_loss, trial_hidden, trial_residuals
                break
            damping *= 4
        losses.append(loss / total_weight)
        # The absolute term stops a fit whose loss converges linearly to zero.
        is_small_step = previous_loss - loss <= tol * (loss + 0.01 * total_weight)
        n_small_steps = n_small_steps + 1 if is_small_step else 0

    W1, W2 = objective.split_parameters(theta)
    trained_layer = replace(layer, weights=np.hstack([W1, layer.weights[:, objective.n_inputs :]]))
    return TrainingResult(trained_layer, W2[:-1].copy(), W2[-1].copy(), losses, n_small_steps == 2)


def _solve_conjugate_gradients(
    jacobian: Jacobian, shift: float, rhs: np.ndarray, precondition: LinearMap
) -> np.ndarray:
    """Approximately solve (JᵀJ + shift · I) x = rhs."""
    solution = np.zeros_like(rhs)
    residual = rhs.copy()
    direction = precondition(residual)
    rho = initial_rho = residual @ direction
    for _ in range(_MAX_CG_STEPS):
        if not rho > _CG_TOLERANCE**2 * initial_rho:
            break
        product = jacobian.rmatvec(jacobian.matvec(direction)) + shift * direction
        step_size = rho / (direction @ product)
        solution += step_size * direction
        residual -= step_size * product
        preconditioned = precondition(residual)
        previous_rho = rho
        rho = residual @ preconditioned
        direction = preconditioned + rho / previous_rho * direction
    return solution
