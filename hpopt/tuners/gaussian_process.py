"""Gaussian-process regression, and log expected improvement.

The kernel is s * matern52(r) + 1, where r is the distance after division by one length scale for
each input (automatic relevance determination). The constant term stands for an unknown offset.
The prior mean falls near the bounds of a range, where the variance alone would attract the search.
"""

import math
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import linalg, optimize, special

# The hyperparameters are logarithms: the length scales, the signal variance and the noise variance.
# They have normal priors, for standardized targets and inputs in [0, 1].
_LENGTH_SCALE_PER_SQRT_INPUT = 0.33
_LOG_NOISE_PRIOR_MEAN = -6.0
_LOG_NOISE_PRIOR_STD = 3.0
_LOG_SCALE_BOUNDS = (-5.0, 4.0)
_LOG_NOISE_BOUNDS = (-12.0, 1.0)
_MEAN_VARIANCE = 1.0
_MAX_OPTIMIZER_ITERATIONS = 10
_MIN_VARIANCE = 1e-12
_JITTER = 1e-6


class Posterior(NamedTuple):
    """The posterior of the noise-free function at some inputs."""

    features: np.ndarray
    """Shape (n_points, n_features)."""
    mean: np.ndarray
    variance: np.ndarray
    whitened: np.ndarray
    """V of shape (n_points, n_samples), such that the covariance is K - V @ V.T."""

    def concatenate(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))


class GaussianProcess:
    """A Gaussian process whose hyperparameters maximize the posterior density.

    Parameters
    ----------
    input_indices : ndarray of int, shape (n_features,)
        The input that each feature encodes. The features of an input share a length scale.
    n_active_inputs : int
        The number of inputs that vary together. The prior length scale grows with its square root.
    range_mask : ndarray of bool, shape (n_features,)
        The features near whose bounds the prior mean falls.
    """

    def __init__(
        self, input_indices: np.ndarray, n_active_inputs: int, range_mask: np.ndarray
    ) -> None:
        self._boundary_weights = range_mask / math.sqrt(max(n_active_inputs, 1))
        self._input_indices = input_indices
        n_inputs = int(input_indices.max(initial=-1)) + 1
        log_length = math.log(_LENGTH_SCALE_PER_SQRT_INPUT * math.sqrt(max(n_active_inputs, 1)))
        self._theta_mean = np.array([log_length] * n_inputs + [0.0, _LOG_NOISE_PRIOR_MEAN])
        self._theta_std = np.array([1.0] * (n_inputs + 1) + [_LOG_NOISE_PRIOR_STD])
        self._bounds = [_LOG_SCALE_BOUNDS] * (n_inputs + 1) + [_LOG_NOISE_BOUNDS]
        self.theta = self._theta_mean

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        """Fit to X (n_samples, n_features) and y, starting from the previous hyperparameters."""
        y = y - self._compute_prior_mean(X)
        solution = optimize.minimize(
            self.compute_loss,
            self.theta,
            args=(X, y),
            method="L-BFGS-B",
            jac=True,
            bounds=self._bounds,
            options={"maxiter": _MAX_OPTIMIZER_ITERATIONS, "ftol": 1e-3},
        )
        # Rounding keeps differences between BLAS libraries from accumulating in a replay.
        self.theta = solution.x.round(3)
        self._X = X
        self._inverse_factor = _invert_cholesky_factor(self._compute_kernel(X, X), self.theta[-1])
        self._whitened_y = self._inverse_factor @ y

    def compute_loss(
        self, theta: np.ndarray, X: np.ndarray, y: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the negative log posterior density, up to a constant, and its gradient."""
        scaled = X * np.exp(-theta[self._input_indices])
        signal, noise = np.exp(theta[-2:])
        correlation, slope = _compute_matern52(scaled, scaled)
        inverse_factor = _invert_cholesky_factor(signal * correlation + _MEAN_VARIANCE, theta[-1])
        precision = inverse_factor.T @ inverse_factor
        alpha = precision @ y
        z_scores = (theta - self._theta_mean) / self._theta_std
        loss = (y @ alpha + z_scores @ z_scores) / 2 - np.log(inverse_factor.diagonal()).sum()

        # d loss / d theta = trace(W @ dK / d theta) / 2.
        W = precision - np.outer(alpha, alpha)
        S = W * slope
        # Half the sum over i and j of S[i, j] * (scaled[i] - scaled[j]) ** 2, without that tensor.
        by_feature = S.sum(axis=1) @ scaled**2 - (scaled * (S @ scaled)).sum(axis=0)
        by_input = 5 / 3 * signal * np.bincount(self._input_indices, by_feature)
        by_variance = [signal * np.vdot(W, correlation) / 2, noise * W.trace() / 2]
        return loss, np.concatenate([by_input, by_variance]) + z_scores / self._theta_std

    def predict(self, X: np.ndarray) -> Posterior:
        whitened = self._compute_kernel(X, self._X) @ self._inverse_factor.T
        prior_variance = math.exp(self.theta[-2]) + _MEAN_VARIANCE
        variance = prior_variance - np.einsum("ij,ij->i", whitened, whitened)
        mean = self._compute_prior_mean(X) + whitened @ self._whitened_y
        return Posterior(X, mean, variance, whitened)

    def condition_on_mean(self, posterior: Posterior, index: int) -> Posterior:
        """Return `posterior` as if point `index` had been observed at its mean."""
        features, mean, variance, whitened = posterior
        prior_covariance = self._compute_kernel(features, features[[index]])[:, 0]
        covariance = prior_covariance - whitened @ whitened[index]
        column = covariance / math.sqrt(max(variance[index], 0) + _JITTER)
        return Posterior(features, mean, variance - column**2, np.column_stack([whitened, column]))

    def _compute_prior_mean(self, X: np.ndarray) -> np.ndarray:
        return -np.square(np.square(2 * X - 1)) @ self._boundary_weights

    def _compute_kernel(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        inverse_lengths = np.exp(-self.theta[self._input_indices])
        correlation, _ = _compute_matern52(A * inverse_lengths, B * inverse_lengths)
        return math.exp(self.theta[-2]) * correlation + _MEAN_VARIANCE


def _compute_matern52(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Matérn 5/2 correlation k of each pair of rows, and -6/5 dk / d(r ** 2)."""
    squared = A @ (-10 * B.T)  # 5 * r ** 2, once the norms are added.
    squared += 5 * np.einsum("ij,ij->i", A, A)[:, None]
    squared += 5 * np.einsum("ij,ij->i", B, B)
    distance = np.sqrt(np.maximum(squared, 0))
    decay = np.exp(-distance)
    slope = (1 + distance) * decay
    return slope + squared * decay / 3, slope


def _invert_cholesky_factor(kernel: np.ndarray, log_noise: float) -> np.ndarray:
    """Add the noise to `kernel` in place, and return the inverse of its lower Cholesky factor."""
    kernel.flat[:: len(kernel) + 1] += math.exp(log_noise)
    factor = linalg.cholesky(kernel, lower=True, check_finite=False)
    return linalg.lapack.dtrtri(factor, lower=True)[0]


def compute_log_expected_improvement(
    mean: np.ndarray, variance: np.ndarray, incumbent: float
) -> np.ndarray:
    """Return log E[max(f - incumbent, 0)] for normal f. It stays finite where E[...] underflows."""
    std = np.sqrt(np.maximum(variance, _MIN_VARIANCE))
    z = (mean - incumbent) / std
    # With h(z) = pdf(z) + z * cdf(z), the result is log(std * h(z)), and h(z) = z + h(-z).
    t = np.abs(z)
    mills_ratio = math.sqrt(math.pi / 2) * special.erfcx(t / math.sqrt(2))
    remainder = np.where(t < 1e4, 1 - t * mills_ratio, 1 / (1 + t * t))  # Avoids cancellation.
    log_h = np.log(remainder) - (t * t + math.log(2 * math.pi)) / 2
    return np.log(std) + np.where(z > 0, np.log(t + np.exp(log_h) + 1e-300), log_h)
