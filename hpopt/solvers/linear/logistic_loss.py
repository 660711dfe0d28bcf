"""The binary and multinomial logistic loss of many models, from two matrix products."""

import math
from typing import NamedTuple

import numpy as np

from hpopt.solvers.jit import jit

_BLOCK_SIZE = 256
"""Samples per matrix product, so that their outputs stay in the processor's cache."""
_LOG_CHUNK_SIZE = 32
"""The product of this many softmax denominators cannot overflow."""
_EXP_COEFFICIENTS = tuple(1 / math.factorial(degree) for degree in range(12, -1, -1))
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDING_CONSTANT = 1.5 * 2.0**52 + 1023
"""Adding this leaves the nearest integer, plus the exponent bias, in the low bits."""


class LogisticData(NamedTuple):
    X: np.ndarray
    """Shape (n_samples, n_columns). A column of ones after the features gives the intercept."""
    n_features: int
    indicators: np.ndarray
    """Shape (n_outputs, n_samples), 1 for a sample's class. Two classes have one output."""
    weights: np.ndarray
    """Shape (n_samples,), with a sum of 1."""
    is_weighted: bool


@jit(fastmath={"reassoc", "contract"})
def compute_loss_gradients(
    data: LogisticData, points: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the penalized loss and its gradient at each point.

    `points` has shape (n_models, n_outputs * n_columns), as do the gradients.
    """
    n_outputs, (n_samples, n_columns) = len(data.indicators), data.X.shape
    coefficients = points.reshape(-1, n_columns)
    losses, gradients = np.zeros(len(points)), np.zeros(coefficients.shape)
    block_gradients = np.empty(coefficients.shape)
    for start in range(0, n_samples, _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        X, weights = data.X[block], data.weights[block]
        indicators = data.indicators[:, block].copy()
        outputs = coefficients @ X.T
        maxima, denominators = np.empty(len(X)), np.empty(len(X))
        for model in range(len(points)):
            model_outputs = outputs[model * n_outputs : (model + 1) * n_outputs]
            if n_outputs == 1:
                loss = _apply_sigmoid(model_outputs[0], indicators[0], weights, denominators)
            else:
                loss = _apply_softmax(model_outputs, indicators, weights, denominators, maxima)
            losses[model] += loss + _sum_logarithms(denominators, weights, data.is_weighted)
        np.dot(outputs, X, block_gradients)
        for row in range(len(coefficients)):
            for j in range(n_columns):
                gradients[row, j] += block_gradients[row, j]
    for row in range(len(coefficients)):
        penalty, squared_norm = penalties[row // n_outputs], 0.0
        for j in range(data.n_features):
            squared_norm += coefficients[row, j] ** 2
            gradients[row, j] += penalty * coefficients[row, j]
        losses[row // n_outputs] += penalty * squared_norm / 2
    return losses, gradients.reshape(points.shape)


@jit(fastmath={"reassoc", "contract"})
def _apply_sigmoid(
    outputs: np.ndarray, indicators: np.ndarray, weights: np.ndarray, denominators: np.ndarray
) -> float:
    """Replace `outputs` by the loss's derivatives. Return the loss less log(denominators)."""
    loss = 0.0
    for i in range(len(outputs)):
        output = outputs[i]
        exponential = _compute_exp(-abs(output))
        denominators[i] = 1 + exponential
        probability = (1.0 if output > 0 else exponential) / (1 + exponential)
        loss += weights[i] * ((output if output > 0 else 0.0) - indicators[i] * output)
        outputs[i] = weights[i] * (probability - indicators[i])
    return loss


@jit(fastmath={"reassoc", "contract"})
def _apply_softmax(
    outputs: np.ndarray,
    indicators: np.ndarray,
    weights: np.ndarray,
    denominators: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Replace `outputs` by the loss's derivatives. Return the loss less log(denominators)."""
    n_classes, n_samples = outputs.shape
    for i in range(n_samples):
        scratch[i], denominators[i] = outputs[0, i], 0.0
    for k in range(1, n_classes):
        for i in range(n_samples):
            scratch[i] = outputs[k, i] if outputs[k, i] > scratch[i] else scratch[i]
    loss = 0.0
    for k in range(n_classes):
        for i in range(n_samples):
            shifted = outputs[k, i] - scratch[i]
            loss -= weights[i] * indicators[k, i] * shifted
            outputs[k, i] = _compute_exp(shifted)
            denominators[i] += outputs[k, i]
    for i in range(n_samples):
        scratch[i] = 1 / denominators[i]
    for k in range(n_classes):
        for i in range(n_samples):
            outputs[k, i] = weights[i] * (outputs[k, i] * scratch[i] - indicators[k, i])
    return loss


@jit(fastmath={"reassoc", "contract"})
def _sum_logarithms(values: np.ndarray, weights: np.ndarray, is_weighted: bool) -> float:
    total = 0.0
    if is_weighted:
        for i in range(len(values)):
            total += weights[i] * np.log(values[i])
        return total
    for start in range(0, len(values), _LOG_CHUNK_SIZE):
        chunk, product = values[start : start + _LOG_CHUNK_SIZE], 1.0
        for i in range(len(chunk)):
            product *= chunk[i]
        total += np.log(product)
    return total * weights[0]


@jit(fastmath={"contract"}, forceinline=True)
def _compute_exp(x: float) -> float:
    """Compute exp(x) for x <= 0 without a library call, so that loops can be vectorized."""
    x = x if x > -300.0 else -300.0  # keeps later products clear of slow subnormal numbers
    rounded = x * (1 / math.log(2)) + _ROUNDING_CONSTANT
    exponent = rounded - _ROUNDING_CONSTANT
    remainder = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    power = 0.0
    for coefficient in _EXP_COEFFICIENTS:
        power = power * remainder + coefficient
    return power * np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
