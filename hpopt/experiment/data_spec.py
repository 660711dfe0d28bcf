"""The `data` section of an experiment."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Files = str | list[str] | dict[str, str]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


def wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


ColumnNames = Annotated[
    list[str], BeforeValidator(wrap_in_list, json_schema_input_type=str | list[str])
]


class DataSpec(Section):
    train: Files
    """A bundled name, a path from this file's directory, or one file for each class."""
    name: str | None = None
    """The name of the data set in the report."""
    test: Files | None = None
    """Rows for the held-out score. By default, outer folds are used."""
    label: str | None = None
    """The label column, or the key or position of the label in FASTA headers."""
    labels: str | None = None
    """A table of ids and labels."""
    features: Any = None
    """For sequences: ngram, physicochemical, composition, esm2, alignment, {name: options}, or a
    list of these; or {each: [...]} to compare sets. By default ngram, and several for auto."""
    groups: str | None = None
    """A column, or a CD-HIT or MMseqs2 cluster file, of rows that must stay in one fold."""
    task: Literal["classification", "regression"] | None = None
    """By default, regression if the label is continuous."""
    ec_level: int | None = Field(default=None, ge=1, le=4)
    """Truncate EC numbers to this many fields."""
    ignore: ColumnNames = []
    """Columns to exclude."""
    keep: ColumnNames = []
    """Columns to use as features, whatever role would be inferred for them."""
    format: str | None = None
    """The file's format, if it is not detected."""
