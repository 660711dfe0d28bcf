"""The input matrix of one model: a data set's own features, or others of its sequences."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hpopt.data import Dataset
from hpopt.data.schema import Schema
from hpopt.proteins.features import parse_feature_spec
from hpopt.proteins.sequences import CleanedSequences
lazy from hpopt.proteins.hits import HitTable

ALIGNMENT = "alignment"


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """Nothing is computed until `X` or `hit_table` is read."""

    dataset: Dataset
    descriptors: Any = None
    """The `features` to compute instead of the data set's own, if any."""
    uses_alignment: bool = False
    """Whether column 0 of `X` has each sample's index in `hit_table`."""
    uses_descriptors: bool = True
    """False if the model must ignore all other columns."""
    get_hit_table: Callable[[], HitTable] | None = None
    alignment_cache: Any = None
    """Holds each fold's alignment features, for all the models of the data set."""

    @property
    def hit_table(self) -> HitTable | None:
        return self.get_hit_table() if self.get_hit_table else None

    @cached_property
    def schema(self) -> Schema:
        schema = self.dataset.schema
        return replace(schema, features=self.descriptors) if self.descriptors else schema

    @cached_property
    def X(self) -> Any:
        """The training samples, then any test samples."""
        parts = [part for part in (self.dataset, self.dataset.test) if part is not None]
        if self.schema.features == self.dataset.schema.features:
            X = stack_samples([part.X for part in parts])
        else:
            sequences = [sequence for part in parts for sequence in part.sequences or ()]
            X = self.schema.descriptors.transform(CleanedSequences(sequences))
        return np.column_stack([np.arange(len(X)), X]) if self.uses_alignment else X

    @property
    def feature_names(self) -> list[str]:
        names = self.schema.feature_names
        return [ALIGNMENT, *names] if self.uses_alignment else names

    @cached_property
    def feature_sets(self) -> dict[str, list[int]]:
        """The column indices in `X` of the alignment and of each descriptor that the model uses."""
        sets = _get_descriptor_columns(self.schema, offset=int(self.uses_alignment))
        alignment = {ALIGNMENT: [0]} if self.uses_alignment else {}
        return alignment | (sets if self.uses_descriptors else {})

    def select_descriptors(self, columns: Collection[int]) -> tuple[Dataset, list[int]]:
        """Keep the descriptors that have any of `columns`, or all if none has.

        Returns
        -------
        dataset : Dataset
            The training samples with those descriptors.
        kept_columns : list of int
            The columns of `X` that remain, including that of the alignment.
        """
        offset = int(self.uses_alignment)
        sets = _get_descriptor_columns(self.schema, offset).values()
        if not sets:
            return self.dataset, list(range(self.X.shape[1]))
        is_kept = [not set(indices).isdisjoint(columns) for indices in sets]
        schema, kept_columns = self.schema, list(range(offset, self.X.shape[1]))
        if any(is_kept) and not all(is_kept):
            entries = zip(parse_feature_spec(schema.features), sets, is_kept, strict=True)
            kept = [(entry, indices) for entry, indices, is_used in entries if is_used]
            schema = replace(schema, features=[{name: options} for (name, options), _ in kept])
            kept_columns = [index for _, indices in kept for index in indices]
        X = self.X[: len(self.dataset.y), kept_columns]
        dataset = replace(self.dataset, X=X, schema=schema, feature_names=schema.feature_names)
        return dataset, [*range(offset), *kept_columns]


def stack_samples(matrices: list[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format="csr")
    return np.vstack(matrices)


def has_single_sequence(schema: Schema) -> bool:
    return len(schema.sequence_columns) == 1


def _get_descriptor_columns(schema: Schema, offset: int) -> dict[str, list[int]]:
    """Return the column indices of each descriptor, if the data are one sequence per sample."""
    if not has_single_sequence(schema):
        return {}
    single = [(type(schema.descriptors).__name__.lower(), schema.descriptors)]
    indices = {}
    for name, descriptor in getattr(schema.descriptors, "transformer_list", single):
        count = len(descriptor.get_feature_names_out())
        indices[name] = list(range(offset, offset + count))
        offset += count
    return indices
