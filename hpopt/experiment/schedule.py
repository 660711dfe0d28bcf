"""The list of searches that an experiment consists of."""

from typing import NamedTuple

from hpopt.errors import HpoptError
from hpopt.experiment.dataset_runner import UNTUNED, DatasetRunner
from hpopt.experiment.errors import locate_errors
from hpopt.experiment.loading import ExperimentPlan
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.tuners import TunerPlan
from hpopt.store.runs import SearchKey

MAX_SEARCHES = 100_000
MAX_TRIALS = 10_000_000
_ASSUMED_TRIAL_COUNT = 100  # for the progress bar, if a search has no limit on evaluations


class PlannedSearch(NamedTuple):
    runner: DatasetRunner
    split_index: int
    model: ModelPlan
    tuner: TunerPlan | None
    """None for a model with `tune: false`."""
    trial_count: int

    @property
    def key(self) -> SearchKey:
        tuner_name = self.tuner.variant.name if self.tuner else UNTUNED
        return self.runner.data.name, self.split_index, self.model.variant.name, tuner_name

    @property
    def kind(self) -> tuple[str, str, str]:
        """The key without the split."""
        data_name, _, model_name, tuner_name = self.key
        return data_name, model_name, tuner_name

    @property
    def is_required(self) -> bool:
        """Whether it is on the split of the saved model, or on the first with held-out samples."""
        return self.split_index <= (0 if len(self.runner.splits[0].test) else 1)


def list_searches(plan: ExperimentPlan, runners: list[DatasetRunner]) -> list[PlannedSearch]:
    """List the searches by data set, split, model and tuner. Raise HpoptError if too many."""
    pairs = [
        (model, tuner)
        for model in plan.models
        for tuner in (plan.tuners if model.is_searched else [None])
    ]
    search_count = len(pairs) * sum(runner.count_splits() for runner in runners)
    if search_count > MAX_SEARCHES:
        raise HpoptError(
            f"This experiment has {search_count:,} searches; the limit is {MAX_SEARCHES:,}. "
            "Use fewer models, tuners, outer folds or repeats."
        )
    searches = []
    for runner in runners:
        trial_counts = [_estimate_trial_count(runner, model, tuner) for model, tuner in pairs]
        searches += [
            PlannedSearch(runner, split_index, model, tuner, trial_count)
            for split_index in range(runner.count_splits())
            for (model, tuner), trial_count in zip(pairs, trial_counts, strict=True)
            if split_index < runner.count_splits(model)
        ]
    if (trial_count := sum(search.trial_count for search in searches)) > MAX_TRIALS:
        raise HpoptError(
            f"This experiment has {trial_count:,} trials; the limit is {MAX_TRIALS:,}. "
            "Use a smaller budget or fewer searches."
        )
    return searches


def _estimate_trial_count(runner: DatasetRunner, model: ModelPlan, tuner: TunerPlan | None) -> int:
    if tuner is None:
        return 1
    with locate_errors(*model.key_path):
        space = model.build_space(runner.data.dataset)
        with locate_errors(*model.key_path, "initial_params"):
            space.encode(model.initial_params or [])
        bound_tuner = runner.bind_tuner(model, tuner.tuner)
        return model.estimate_trial_count(space, bound_tuner, runner.budget) or _ASSUMED_TRIAL_COUNT
