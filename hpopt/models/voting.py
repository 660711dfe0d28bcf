"""Ensembles of independent ELMs that predict by majority vote."""

from typing import Any, ClassVar

import numpy as np

from hpopt.models.elm import DEFAULT_ALPHA, DEFAULT_PRUNED_ALPHA, ELMClassifier, OPELMClassifier
from hpopt.models.network import BaseClassifier, NetworkClassifier
from hpopt.solvers.design import TrainingSet


def derive_member_seeds(seed: int, n_members: int) -> list[int]:
    """Return one seed per member. The first is `seed`, and none depends on `n_members`."""
    return [seed, *np.random.SeedSequence(seed).generate_state(n_members - 1).tolist()]


class VoteAccumulator:
    """Accumulates the votes and outputs of members, each of shape (..., n_classes)."""

    def __init__(self) -> None:
        self._n_members = 0
        self._votes: Any = 0
        self._summed_outputs: Any = 0.0

    def add_outputs(self, outputs: np.ndarray) -> None:
        self._n_members += 1
        self._votes += outputs.argmax(axis=-1)[..., None] == np.arange(outputs.shape[-1])
        self._summed_outputs += outputs

    def compute_vote_fractions(self) -> np.ndarray:
        """Return vote fractions, with an extra half vote split by mean output to break ties."""
        mean_outputs = self._summed_outputs / self._n_members
        # Positive and increasing like exp, but it does not underflow for negative outputs.
        tie_break = np.maximum(mean_outputs, 0) + 1 / (1 - np.minimum(mean_outputs, 0))
        tie_break *= 0.5 / tie_break.sum(axis=-1, keepdims=True)
        return (self._votes + tie_break) / (self._n_members + 0.5)


class VotingEnsemble(BaseClassifier):
    member_class: ClassVar[type[NetworkClassifier]]
    n_estimators: int

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute each class's fraction of the votes. These are not calibrated probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Ties are broken as in `predict`, so the largest entry is the predicted class.
        """
        return self._predict_outputs(X)

    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None:
        params = {name: getattr(self, name) for name in self.member_class().get_params()}
        self.estimators_ = []
        for member_seed in derive_member_seeds(seed, self.n_estimators):
            member = self.member_class(**params | {"random_state": member_seed})
            # Skip `fit`, because the input is already validated and weighted.
            for name in {"classes_", "n_features_in_", "feature_names_in_"} & vars(self).keys():
                setattr(member, name, getattr(self, name))
            member._fit_validated(training_set, member_seed)
            self.estimators_.append(member)

    def _compute_outputs(self, X: np.ndarray) -> np.ndarray:
        votes = VoteAccumulator()
        for member in self.estimators_:
            votes.add_outputs(member._compute_outputs(X))
        return votes.compute_vote_fractions()


class VELMClassifier(VotingEnsemble):
    """A majority vote of `n_estimators` ELMs. A tie goes to the largest summed output.

    The other parameters are those of `ELMClassifier`. The fitted members are `estimators_`.
    """

    member_class = ELMClassifier

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        n_estimators: int = 7,
        activation: str = "sigmoid",
        alpha: float = DEFAULT_ALPHA,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_estimators = n_estimators
        self.activation = activation
        self.alpha = alpha
        self.class_weight = class_weight
        self.random_state = random_state


class VOPELMClassifier(VotingEnsemble):
    """A majority vote of `n_estimators` pruned ELMs. A tie goes to the largest summed output.

    The other parameters are those of `OPELMClassifier`. The fitted members are `estimators_`.
    """

    member_class = OPELMClassifier

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        n_estimators: int = 3,
        activation: str = "sigmoid",
        alpha: float = DEFAULT_PRUNED_ALPHA,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_estimators = n_estimators
        self.activation = activation
        self.alpha = alpha
        self.class_weight = class_weight
        self.random_state = random_state
