"""Extreme learning machines: a random hidden layer, and output weights by least squares."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from hpopt.models.network import BaseNetwork, NetworkClassifier
from hpopt.solvers.design import DesignMatrix, TrainingSet
from hpopt.solvers.least_squares import factorize_design

# Lazy because it imports Numba, which an unpruned ELM does not need.
lazy from hpopt.solvers.pruning import prune_nodes

DEFAULT_ALPHA = 0.1
DEFAULT_PRUNED_ALPHA = 0.001


class BaseELM(BaseNetwork):
    """A random hidden layer, with output weights from ridge regression."""

    n_hidden: int
    activation: str
    alpha: float

    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None:
        self.layer_ = training_set.layer_sampler.sample_layer(self.activation, self.n_hidden, seed)
        factor = factorize_design(DesignMatrix(training_set, self.layer_), self.alpha)
        self.output_weights_ = factor.solve_prefix(self.n_hidden)


class ELMClassifier(NetworkClassifier, BaseELM):
    """An extreme learning machine, fitted to ±1 one-vs-rest targets.

    Parameters
    ----------
    n_hidden : int, default=100
        Number of hidden nodes, at most 10,000. For a given seed, a narrower layer is a prefix of
        a wider one.
    activation : {"sigmoid", "gaussian", "linear"}, default="sigmoid"
        Gaussian nodes are centered on training samples. All are invariant to the scale of X.
    alpha : float, default=0.1
        Ridge penalty. 0 gives the Moore-Penrose solution, which overfits severely as `n_hidden`
        approaches n_samples.
    class_weight : "balanced" or dict, optional
    random_state : int or NumPy generator, optional

    Attributes
    ----------
    output_weights_ : ndarray of shape (n_hidden, n_classes)
        The outputs are `hidden_outputs(X) @ output_weights_`.

    Examples
    --------
    >>> ELMClassifier(random_state=0).fit([[0], [1], [5], [6]], list("aabb")).predict([[5.5]])
    array(['b'], dtype='<U1')
    """

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        activation: str = "sigmoid",
        alpha: float = DEFAULT_ALPHA,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.class_weight = class_weight
        self.random_state = random_state


class ELMRegressor(RegressorMixin, BaseELM):
    """An extreme learning machine for one real-valued target.

    The target is centered, so predictions are equivariant to its offset and scale.

    Parameters
    ----------
    n_hidden, activation, alpha, random_state
        As for `ELMClassifier`.

    Attributes
    ----------
    output_weights_ : ndarray of shape (n_hidden, 1)
    intercept_ : float
        The weighted mean of y. Predictions are `hidden_outputs(X) @ output_weights_ + intercept_`.
    """

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        activation: str = "sigmoid",
        alpha: float = DEFAULT_ALPHA,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Predict target values.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._predict_outputs(X)[:, 0] + self.intercept_

    def _make_training_set(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray
    ) -> TrainingSet:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        training_set = TrainingSet(X, y, None, sample_weight)
        self.intercept_ = training_set.target_mean
        return training_set


class OPELMClassifier(NetworkClassifier):
    """An optimally pruned ELM: MRSR ranks the nodes, and leave-one-out error selects a prefix.

    The parameters are those of `ELMClassifier`; `n_hidden` is the width before pruning.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_hidden,)
        Node indices, best first. Linearly dependent nodes come last.
    loo_errors_ : ndarray of shape (rank,)
        Mean squared PRESS error of the best 1, 2, ... nodes, up to the rank of the layer.
    kept_nodes_ : ndarray of shape (n_selected,)
        The prefix of `ranking_` that minimizes `loo_errors_`.
    output_weights_ : ndarray of shape (n_selected, n_classes)
    """

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        activation: str = "sigmoid",
        alpha: float = DEFAULT_PRUNED_ALPHA,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None:
        layer = training_set.layer_sampler.sample_layer(self.activation, self.n_hidden, seed)
        design = DesignMatrix(training_set, layer, cache_blocks=True)
        pruning = prune_nodes(design, self.n_hidden, self.alpha)
        self.ranking_ = pruning.ranking
        self.loo_errors_ = pruning.loo_errors
        self.kept_nodes_ = pruning.selected_nodes
        self.layer_ = layer.select_nodes(pruning.selected_nodes)
        self.output_weights_ = pruning.output_weights
