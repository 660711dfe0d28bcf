"""The records of a run, from which alone its summary and report are built.

A field is stored under its `alias`, or else its name: when renaming a field, make the old name its
alias. A new field needs a default.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from hpopt.trials import Params, Trial

ValidationProtocol = Literal["test set", "outer folds", "random splits", "none"]


@dataclass(frozen=True)
class DataRecord:
    """A data set, without its features."""

    name: str
    sha256: str
    protocol: ValidationProtocol
    classes: list[str]
    class_indices: list[int] = field(metadata={"alias": "labels"})
    """Each row's index into `classes`: the training file's rows, then the test file's."""
    feature_names: list[str]
    """The model's input columns, which a `Subset` indexes."""
    notes: list[str]
    """Messages on what was read, what was excluded and how the folds were made."""
    targets: list[float] = field(default_factory=list)
    """For regression, each row's target. `classes` and `class_indices` are then empty."""
    ids: list[str] = field(default_factory=list)
    """Each row's id. Empty in format 1."""
    groups: list[int] | None = None
    """Each row's group of dependent rows, the unit of resampling. None if all are independent."""
    caveats: list[str] = field(default_factory=list)
    """Sentences that qualify the headline score."""
    positive_class: int | None = None
    """The index into `classes` of a binary scorer's positive class."""
    feature_sets: list[str] = field(default_factory=list)
    """The names of the sequence descriptors."""
    time_order: Literal["forward", "periods"] | None = None
    """Whether test rows follow their training rows in time, or are one period. None if shuffled."""


@dataclass(frozen=True)
class SplitRecord:
    """A division into tuning rows and held-out rows, shared by every model and tuner."""

    data: str
    number: int
    """The zero-based index among the data set's splits."""
    repeat: int
    n_train: int
    test_indices: list[int] = field(metadata={"alias": "test_rows"})
    """Empty if no row is held out."""
    is_final: bool = field(metadata={"alias": "final"})
    """True for the one split that has all the training rows and gives the reported parameters."""
    nearest_identity: list[float] | None = None
    """Each test protein's highest identity to a training protein, in [0, 1]; 0 if none aligns."""


@dataclass(frozen=True)
class HeldOutResult:
    """The evaluation, on a split's test rows, of a model fitted on its training rows."""

    score: float
    predicted: list[int] | list[float]
    """Each test row's class index or, for regression, its predicted value."""
    fit_seconds: float
    probabilities: list[list[float]] | None = None
    """Of shape (n_test, n_classes), if the model has `predict_proba`."""
    decision_values: list[list[float]] | None = None
    """Of shape (n_test, n_classes), if the model has only `decision_function`."""


@dataclass(frozen=True)
class SearchRecord:
    """One tuner's finished search for one model on one split."""

    data: str
    split: int
    model: str
    tuner: str
    trials: list[Trial]
    """In proposal order. Empty for a model with nothing to tune, which has no inner folds."""
    best_params: Params
    tuning_score: float | None
    seconds: float
    stop_reason: str
    method: str
    """The algorithm that ran, which differs from `tuner` for `auto` and for named variants."""
    heldout: HeldOutResult | None
    error: str | None = None
    """Why there is no best candidate, or no held-out score although the split has test rows."""
    warnings: list[str] = field(default_factory=list)
    """The distinct warnings that the estimator raised."""
    planned_evaluations: int | None = None
    """The size of the full grid, if the budget thinned it."""


@dataclass(frozen=True)
class BaselineRecord:
    """An untuned model on one split. If `model` is None, it is the task's baseline."""

    data: str
    split: int
    model: str | None
    heldout: HeldOutResult
    method: str | None = None
    """The name of a baseline that is neither a model of the experiment nor the task's own."""


@dataclass(frozen=True)
class ImportanceRecord:
    """The decrease in one split's held-out score when columns are permuted, by their name."""

    data: str
    split: int
    model: str
    tuner: str
    by_feature: dict[str, float]
    by_feature_set: dict[str, float]


@dataclass(frozen=True)
class Variant:
    """A model or a tuner under its name in the experiment."""

    name: str
    group_name: str | None = field(default=None, metadata={"alias": "series"})
    """The entry whose `each:` expands to one variant per combination of the listed values."""
    variant_params: Params = field(default_factory=dict, metadata={"alias": "position"})
    """This variant's combination, such as `{"n_hidden": 100, "n_estimators": 7}`."""
    dimensions: list[dict[str, Any]] = field(default_factory=list)
    """A model's `Space.describe()`."""
    settings: Params = field(default_factory=dict)
    """A tuner's options, including its defaults; or a model's fixed parameters."""
    is_ensemble: bool = False
    """Whether a search's `best_params` map members, such as "svm(C=2)", to fractions of weight."""


@dataclass(frozen=True)
class RunRecord:
    """An experiment and the searches that have finished so far."""

    name: str
    spec: str
    """The resolved experiment, as YAML."""
    scoring: str
    versions: dict[str, str]
    planned_search_count: int = field(metadata={"alias": "planned_searches"})
    models: list[Variant]
    tuners: list[Variant]
    data: list[DataRecord]
    splits: list[SplitRecord]
    searches: list[SearchRecord] = field(default_factory=list)
    baselines: list[BaselineRecord] = field(default_factory=list)
    chosen: dict[str, tuple[str, str]] = field(default_factory=dict, metadata={"exclude": True})
    """The selected (model, tuner) by data set. It is derived, and not stored."""
    task: Literal["classification", "regression"] = "classification"
    reference: str | None = None
    """The tuner or model that the others are tested against."""
    inner_fold_count: int | None = None
    seed: int | None = None
    importances: list[ImportanceRecord] = field(default_factory=list)
    """For the chosen results, once the run has finished."""
