"""The keys of an experiment. Their docstrings are the descriptions in the JSON Schema."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from hpopt.experiment.data_spec import DataSpec, Section, wrap_in_list
from hpopt.experiment.errors import ConfigError, KeyPath
from hpopt.utils.text import format_suggestion

DEFAULT_MODEL = "auto"

Entry = dict[str, Any] | list[dict[str, Any]] | None


class BudgetSpec(Section):
    evaluations: int | None = Field(default=None, ge=1)
    """The maximum number of distinct candidates per search."""
    seconds: float | None = Field(default=None, gt=0)
    """The time limit of each search."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many candidates with no improvement."""
    trial_seconds: float | None = Field(default=None, gt=0)
    """Fail a candidate whose folds take longer than this in total."""


def _parse_none(value: Any) -> Any:
    return None if value == "none" else value


class ValidationSpec(Section):
    folds: int = Field(default=5, ge=2, le=100_000)
    """The number of inner folds, which give each candidate its tuning score."""
    outer_folds: Annotated[
        Annotated[int, Field(ge=2)] | None,
        BeforeValidator(_parse_none, json_schema_input_type=int | Literal["none"] | None),
    ] = 5
    """The number of folds around the whole search, which give the held-out score, or none."""
    train_size: float | None = Field(default=None, gt=0)
    """Use random splits instead of outer folds, with this count or fraction of training rows."""
    repeats: int = Field(default=1, ge=1, le=10_000)
    """Run everything this many times, with new folds and seeds."""
    identity: Annotated[
        Annotated[float, Field(gt=0, le=1)] | None,
        BeforeValidator(_parse_none, json_schema_input_type=float | Literal["none"] | None),
    ] = 0.4
    """Proteins with at least this sequence identity, from 0 to 1, share a fold; or none."""
    time: str | None = None
    """A column of dates or numbers. Test rows are then always later than training rows."""


def _normalize_data(value: Any) -> Any:
    return [{"train": item} if isinstance(item, str) else item for item in wrap_in_list(value)]


def _normalize_entries(value: Any) -> Any:
    """Convert a name, or a list of names and entries, to a mapping from names to entries."""
    entries: dict[str, Any] = {}
    for item in wrap_in_list(value):
        if not isinstance(item, str | dict):
            return value
        item_entries = {item: None} if isinstance(item, str) else item
        if duplicates := item_entries.keys() & entries.keys():
            raise ValueError(f"{min(duplicates)!r} is listed twice. Name each variant, with `use:`")
        entries |= item_entries
    return entries


Entries = Annotated[
    dict[str, Any],
    BeforeValidator(_normalize_entries, json_schema_input_type=str | list[Any] | dict[str, Entry]),
    Field(min_length=1),
]


class ExperimentSpec(Section):
    model_config = ConfigDict(title="hpopt experiment")

    name: str | None = Field(default=None, min_length=1)
    """By default the file's name. The results go to results/NAME."""
    data: Annotated[
        list[DataSpec],
        BeforeValidator(
            _normalize_data, json_schema_input_type=str | DataSpec | list[str | DataSpec]
        ),
        Field(min_length=1),
    ]
    """One data set, or a list of them."""
    models: Entries = {DEFAULT_MODEL: None}
    """Models by name or import path, each with its space."""
    tuners: Entries = {"auto": None}
    """Tuners by name or import path, each with its options."""
    budget: BudgetSpec = BudgetSpec()
    pruner: Literal["auto", "racing", "halving", "none"] = "auto"
    """How to stop unpromising candidates before all their folds are fitted."""
    validation: ValidationSpec = ValidationSpec()
    select_features: bool = False
    """Search for a subset of the columns too."""
    scoring: str | None = None
    """The name of a scikit-learn scorer. By default accuracy, or r2 for regression."""
    positive: str | None = None
    """The positive class of a binary scorer such as f1. By default the minority class."""
    reference: str | None = None
    """The tuner or model that the report tests the others against."""
    seed: int = Field(default=0, ge=0)


_SECTIONS: dict[str | int, type[Section]] = {
    "data": DataSpec,
    "budget": BudgetSpec,
    "validation": ValidationSpec,
}


def is_string_key(key_path: KeyPath) -> bool:
    """Return whether the value at `key_path` is a name, even if it looks like `01` or `1e3`."""
    if key_path[:1] == ("data",):
        return not {"features", "ec_level"} & set(key_path)
    return key_path in (("name",), ("positive",), ("reference",), ("validation", "time"))


def convert_validation_errors(error: ValidationError) -> Iterator[ConfigError]:
    """Rewrite each of pydantic's errors with a remedy."""
    details = error.errors()
    misspelled_sections = {d["loc"][:-1] for d in details if d["type"] == "extra_forbidden"}
    for detail in details:
        key_path = detail["loc"]
        key = str(key_path[-1])
        match detail["type"]:
            case "extra_forbidden":
                message = f"unknown key {key!r}. {_suggest_key(key_path)}"
            case "missing" if key_path[:-1] in misspelled_sections:
                continue
            case "missing":
                message = f"the key {key!r} is required, as in `{key}: enzymes`."
            case "model_type" | "dict_type":
                message = f"expected `key: value` entries, got {detail['input']!r}."
            case "value_error":
                message = f"{detail['ctx']['error']}."
            case _:
                message = f"{detail['msg']}, got {detail['input']!r}."
        yield ConfigError(key_path, message)


def _suggest_key(key_path: KeyPath) -> str:
    key = str(key_path[-1])
    for name, section in _SECTIONS.items():
        if key in section.model_fields:
            return f"It belongs under {name!r}."
    if key in ExperimentSpec.model_fields:
        return "It is a top-level key: remove its indentation."
    section = _SECTIONS[key_path[0]] if len(key_path) > 1 else ExperimentSpec
    return format_suggestion(key, section.model_fields)
