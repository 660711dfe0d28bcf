"""Random hidden layers, adapted to the mean and scale of the training samples."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import norm

ACTIVATIONS = ("linear", "sigmoid", "gaussian")
BLOCK_SIZE = 2048
"""Samples per forward pass, so that memory does not grow with n_samples."""

# For centered samples with a mean squared norm of 1.
_WEIGHT_RANGE = 1.5
_GAMMA_RANGE = (0.1, 1.0)


@dataclass(frozen=True)
class HiddenLayer:
    """Node j outputs g(weights[j] · make_inputs(x)), where g is identity, logistic or exp.

    Saved models store this class's import path and field names.
    """

    activation: str
    origin: np.ndarray
    scale: float
    weights: np.ndarray
    """Shape (n_hidden, n_features + 1). Gaussian nodes append -γ, the squared norm's weight."""

    def __len__(self) -> int:
        return len(self.weights)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the hidden outputs, with shape (n_hidden, n_samples)."""
        return self.apply_activation(self.weights @ self.make_inputs(X).T)

    def select_nodes(self, node_indices: np.ndarray) -> HiddenLayer:
        return replace(self, weights=self.weights[node_indices])

    def get_node_parameters(self) -> np.ndarray:
        """Return each node's free parameters: weights and bias, or center and log γ."""
        if self.activation != "gaussian":
            return self.weights
        gammas = -self.weights[:, -1:]
        return np.hstack([self.weights[:, :-2] / (2 * gammas), np.log(gammas)])

    def replace_node_parameters(self, parameters: np.ndarray) -> HiddenLayer:
        """Return a copy with these `get_node_parameters`, shape (n_hidden, n_features + 1)."""
        if self.activation == "gaussian":
            parameters = _expand_gaussians(parameters[:, :-1], np.exp(parameters[:, -1:]))
        return replace(self, weights=parameters)

    def make_inputs(self, X: np.ndarray) -> np.ndarray:
        """Return rows [u, 1], where u = (x - origin) / scale. Gaussian nodes append |u|²."""
        inputs = np.ones((len(X), self.weights.shape[1]))
        scaled = np.divide(X - self.origin, self.scale, out=inputs[:, : X.shape[1]])
        if self.activation == "gaussian":
            inputs[:, -1] = np.einsum("ij,ij->i", scaled, scaled)
        return inputs

    def apply_activation(self, preactivations: np.ndarray) -> np.ndarray:
        """Apply g in place."""
        with np.errstate(over="ignore", under="ignore"):
            if self.activation == "gaussian":
                np.exp(preactivations, out=preactivations)
            elif self.activation == "sigmoid":  # several times faster than scipy.special.expit
                np.exp(np.negative(preactivations, out=preactivations), out=preactivations)
                preactivations += 1.0
                np.divide(1.0, preactivations, out=preactivations)
        return preactivations

    def compute_derivative(self, outputs: np.ndarray) -> np.ndarray:
        """Compute the derivative of g from its outputs."""
        if self.activation == "sigmoid":
            return outputs * (1.0 - outputs)
        return outputs if self.activation == "gaussian" else np.ones_like(outputs)


def hash_rows(X: np.ndarray) -> np.ndarray:
    """Project each row to a float that only its duplicates share. Scaling X keeps their order."""
    # einsum, because BLAS rounds differently depending on the row index.
    return np.einsum("ij,j->i", X, np.random.default_rng(0).uniform(1, 2, X.shape[1]))


class HiddenLayerSampler:
    """Samples hidden layers for X, independently of its row order and of duplicate rows."""

    def __init__(self, X: np.ndarray) -> None:
        self._X = X
        self._unique_indices = np.unique(hash_rows(X), return_index=True)[1]
        stride = math.ceil(len(self._unique_indices) / BLOCK_SIZE)
        sample = X[self._unique_indices[::stride]].astype(np.float64, copy=False)
        self._origin = sample.mean(axis=0)
        sample -= self._origin
        self._scale = float(norm(sample.ravel()) / np.sqrt(len(sample))) or 1.0

    def sample_layer(self, activation: str, n_hidden: int, seed: int) -> HiddenLayer:
        """Sample a layer in which node j does not depend on `n_hidden`."""
        rng = np.random.default_rng(seed)
        if activation == "gaussian":
            weights = self._sample_gaussian_weights(n_hidden, rng)
        else:
            weights = rng.uniform(-1, 1, (n_hidden, len(self._origin) + 1))
            weights[:, :-1] *= _WEIGHT_RANGE
        return HiddenLayer(activation, self._origin, self._scale, weights)

    def _sample_gaussian_weights(self, n_hidden: int, rng: np.random.Generator) -> np.ndarray:
        """Sample nodes whose centers cycle through a permutation of the samples."""
        center_indices = np.resize(rng.permutation(self._unique_indices), n_hidden)
        centers = (self._X[center_indices] - self._origin) / self._scale
        low, high = np.log(_GAMMA_RANGE)
        return _expand_gaussians(centers, np.exp(rng.uniform(low, high, (n_hidden, 1))))


def _expand_gaussians(centers: np.ndarray, gammas: np.ndarray) -> np.ndarray:
    """Expand -γ|u - c|² into weights for [u, 1, |u|²]. `gammas` has shape (n_hidden, 1)."""
    squared_norms = np.einsum("ij,ij->i", centers, centers)
    return gammas * np.column_stack([2 * centers, -squared_norms, -np.ones(len(centers))])
