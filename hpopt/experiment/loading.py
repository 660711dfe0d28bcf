"""Conversion of an experiment's file or content to a validated plan of models and tuners."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpopt.errors import HpoptError
from hpopt.experiment.auto_model import plan_auto_model
from hpopt.experiment.errors import ConfigError, KeyPath, locate_errors
from hpopt.experiment.estimators import AUTO_MODEL, BEST_HIT_MODEL
from hpopt.experiment.features import DEFAULT_FEATURES, check_features, list_compared_features
from hpopt.experiment.model_entries import normalize_model_entry, plan_models
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.paths import make_paths_absolute, make_paths_relative
from hpopt.experiment.scorers import check_scoring
from hpopt.experiment.spec import ExperimentSpec, convert_validation_errors, is_string_key
from hpopt.experiment.tuners import TunerPlan, add_default_options, plan_tuners
from hpopt.experiment.yaml_loader import YamlDocument, to_yaml
from hpopt.tasks import TASKS, Task
from hpopt.utils.text import format_suggestion

RELEASED_DEFAULT_MODEL = "svm"
_MAX_REPORTED_ERRORS = 10

LocationFormatter = Callable[[KeyPath], str]


@dataclass(frozen=True)
class ExperimentPlan:
    """An experiment resolved for one task."""

    spec: ExperimentSpec
    """With every default explicit."""
    task: Task
    scoring: str
    models: list[ModelPlan]
    tuners: list[TunerPlan]

    def to_yaml(self, directory: Path) -> str:
        """Format the experiment for a file in `directory`."""
        content = self.spec.model_dump()
        content["data"] = [make_paths_relative(data, directory) for data in self.spec.data]
        content["budget"] = self.spec.budget.model_dump(exclude_none=True)
        if self.spec.validation.time is None:
            del content["validation"]["time"]
        return to_yaml({key: value for key, value in content.items() if value not in (None, {})})


@dataclass(frozen=True)
class Experiment:
    """An experiment whose task is not yet known, because it depends on the data."""

    name: str
    spec: ExperimentSpec
    """With absolute paths."""
    tuners: list[TunerPlan]
    format_location: LocationFormatter
    source: Path | None = None

    def create_plan(self, task: Task, is_format_1: bool = False) -> ExperimentPlan:
        """Apply the defaults of `task`, and validate the models and the scorer."""
        scoring = self.spec.scoring or task.default_scoring
        raw_entries = self.spec.models
        # A feature subset needs a single model, and a grid over the portfolio would take hours.
        needs_single_model = self.spec.select_features or list(self.spec.tuners) != ["auto"]
        if "models" not in self.spec.model_fields_set and (is_format_1 or needs_single_model):
            raw_entries = {RELEASED_DEFAULT_MODEL: None}
        entries = {
            name: normalize_model_entry(name, entry, task) for name, entry in raw_entries.items()
        }
        models = [
            model
            for name, entry in entries.items()
            for model in self._plan_entry(name, entry, task, scoring)
        ]
        with locate_errors("scoring"):
            check_scoring(scoring, task, models)
        _check_reference(self.spec.reference, [*self.tuners, *models])
        spec = self.spec.model_copy(update={"models": entries, "scoring": scoring})
        return ExperimentPlan(spec, task, scoring, models, self.tuners)

    def _plan_entry(
        self, name: str, entry: dict[str, Any], task: Task, scoring: str
    ) -> list[ModelPlan]:
        spec = self.spec
        if entry.get("use", name) != AUTO_MODEL:
            models = plan_models(name, entry, task, spec.select_features)
        elif spec.select_features:
            raise ConfigError(
                ("select_features",), f"it does not apply to {AUTO_MODEL}. Use a model such as svm."
            )
        else:
            has_default_features = all(data.features is None for data in spec.data)
            models = [plan_auto_model(name, entry, task, scoring, has_default_features)]
        feature_sets = list_compared_features(spec.data[0].features)
        if not feature_sets or entry.get("use", name) == BEST_HIT_MODEL:
            return models
        return [model.create_feature_variant(fs) for model in models for fs in feature_sets]


def _check_reference(reference: str | None, plans: list[TunerPlan | ModelPlan]) -> None:
    names = [plan.variant.name for plan in plans]
    if reference is not None and reference not in names:
        raise ConfigError(
            ("reference",),
            f"there is no tuner or model {reference!r}. {format_suggestion(reference, names)}",
        )


def read_experiment(path: Path) -> Experiment:
    document = YamlDocument(path, is_string_key)
    if not isinstance(document.content, dict):
        raise HpoptError(
            f"{path} is not an experiment, which starts with a line such as `data: enzymes`. "
            "For a data file, use `hpopt tune`."
        )
    content = {"name": path.stem} | document.content
    return make_experiment(content, path.parent, document.format_location, path)


def make_experiment(
    content: dict[str, Any],
    base_directory: Path,
    format_location: LocationFormatter = lambda key_path: "",
    source: Path | None = None,
) -> Experiment:
    """Validate `content`, whose relative paths start from `base_directory`."""
    # An empty section, such as one with every line commented out, keeps its defaults.
    content = {key: value for key, value in content.items() if value is not None}
    with format_config_errors(format_location):
        spec = ExperimentSpec.model_validate(content)
        spec.data = [make_paths_absolute(data, base_directory) for data in spec.data]
        for index, data in enumerate(spec.data):
            with locate_errors("data", index, "features"):
                check_features(DEFAULT_FEATURES if data.features is None else data.features)
                compared_sets = list_compared_features(data.features)
                if compared_sets != list_compared_features(spec.data[0].features):
                    raise HpoptError("all data sets must have the same `each`, or none.")
        tuners = []
        for name, entry in spec.tuners.items():
            tuners += plan_tuners(name, entry)
            spec.tuners[name] = add_default_options(entry or {}, tuners[-1])
        experiment = Experiment(spec.name or "experiment", spec, tuners, format_location, source)
        _check_task_independent_errors(experiment)
    return experiment


def _check_task_independent_errors(experiment: Experiment) -> None:
    """Raise an error that every task gives, without waiting for the data to be read."""
    errors = []
    for task in TASKS.values():
        try:
            experiment.create_plan(task)
        except ConfigError as error:
            errors.append(error)
        else:
            return
    if len({error.key_path for error in errors}) == 1:
        raise errors[0]


@contextmanager
def format_config_errors(format_location: LocationFormatter) -> Iterator[None]:
    """Convert validation errors to one `HpoptError` whose lines start with their locations."""
    errors: Iterable[ConfigError]
    try:
        yield
        return
    except ValidationError as error:
        errors = list(convert_validation_errors(error))
    except ConfigError as error:
        errors = [error]
    lines: dict[str, str] = {}
    for config_error in errors:
        location = format_location(config_error.key_path) or str(config_error.key_path[-1])
        lines.setdefault(location, f"{location}: {config_error}")
    raise HpoptError("\n".join(list(lines.values())[:_MAX_REPORTED_ERRORS])) from None
