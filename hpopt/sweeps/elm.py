"""Every width and ensemble size of an ELM on one fold, for about the cost of the largest."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import ClassVar

import numpy as np

from hpopt.models.elm import OPELMClassifier
from hpopt.models.network import convert_to_decision_values
from hpopt.models.validation import check_params
from hpopt.models.voting import VoteAccumulator, VotingEnsemble, derive_member_seeds
from hpopt.solvers.design import TrainingSet
from hpopt.solvers.hidden_layer import BLOCK_SIZE
from hpopt.sweeps.base import CandidateOutput, Fold
from hpopt.sweeps.declarative import DeclarativeSweep, EstimatorSpec
from hpopt.sweeps.elm_member import Member, get_training_set, round_layer_width
from hpopt.trials import Params
from hpopt.utils.validation import InvalidParameterError

# Lazy because it imports Numba, which only the pruned models need.
lazy from hpopt.solvers.jit import notify_on_compile

_NETWORK_SPEC = EstimatorSpec("hpopt.models", ("predict", "decision_function"))
_ENSEMBLE_SPEC = EstimatorSpec("hpopt.models", ("predict", "predict_proba"))


class ELMSweep(DeclarativeSweep):
    estimators: ClassVar = {
        "ELMRegressor": EstimatorSpec("hpopt.models"),
        "ELMClassifier": _NETWORK_SPEC,
        "VELMClassifier": _ENSEMBLE_SPEC,
    }
    varying_parameters = frozenset({"n_hidden", "n_estimators"})
    is_pruned = False

    def supports_params(self, params: Params) -> bool:
        try:
            check_params(params)
        except InvalidParameterError:
            return False
        return isinstance(params["random_state"], Integral)

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> list[CandidateOutput]:
        is_ensemble = issubclass(estimator_class, VotingEnsemble)
        ensemble_sizes = [params.get("n_estimators", 1) for params in group]
        training_set = get_training_set(fold, group[0])
        votes: dict[int, VoteAccumulator] = defaultdict(VoteAccumulator)
        results: dict[int, CandidateOutput] = {}
        seeds = derive_member_seeds(int(group[0]["random_state"]), max(ensemble_sizes))
        for n_members, seed in enumerate(seeds, start=1):
            indices_by_width: dict[int, list[int]] = defaultdict(list)
            for index, params in enumerate(group):
                if ensemble_sizes[index] >= n_members:
                    indices_by_width[int(params["n_hidden"])].append(index)
            member = Member(fold, training_set, group[0], seed, sorted(indices_by_width))
            for width, outputs in member.iter_outputs(self.is_pruned):
                fold.raise_if_cancelled()
                if is_ensemble:
                    votes[width].add_outputs(outputs)
                for index in indices_by_width[width]:
                    if ensemble_sizes[index] == n_members:
                        scores = votes[width].compute_vote_fractions() if is_ensemble else outputs
                        responses = {m: _compute_response(scores, m, training_set) for m in methods}
                        results[index] = CandidateOutput(responses)
        return [results[index] for index in range(len(group))]

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        width = round_layer_width(max(int(params["n_hidden"]) for params in group))
        # Two copies of the test outputs, and a few copies of a block and of the factor.
        return 8 * (width + n_features) * (n_samples + 4 * min(n_samples, BLOCK_SIZE) + 4 * width)


class PrunedELMSweep(ELMSweep):
    """The sweep for pruned models, which need compiled code and a ranking for each width."""

    estimators: ClassVar = {"OPELMClassifier": _NETWORK_SPEC, "VOPELMClassifier": _ENSEMBLE_SPEC}
    is_pruned = True

    def group_candidates(self, candidates: Sequence[Params], n_samples: int) -> list[list[int]]:
        """Split each group into alternating widths, to balance the load across workers."""
        subgroups = []
        for group in super().group_candidates(candidates, n_samples):
            widths = sorted({candidates[index]["n_hidden"] for index in group})
            subsets = [widths[::2], widths[1::2]] if len(widths) >= 8 else [widths]
            for subset in subsets:
                subgroups.append(
                    [index for index in group if candidates[index]["n_hidden"] in subset]
                )
        return subgroups

    def warm_up(self, on_compile: Callable[[], None]) -> None:
        with notify_on_compile(on_compile):
            OPELMClassifier(2, random_state=0).fit([[0.0], [1.0]], [0, 1])


def _compute_response(outputs: np.ndarray, method: str, training_set: TrainingSet) -> np.ndarray:
    if training_set.target_mean is not None:
        return outputs[:, 0] + training_set.target_mean
    if method == "predict":
        return outputs.argmax(axis=1)
    return convert_to_decision_values(outputs).copy() if method == "decision_function" else outputs
