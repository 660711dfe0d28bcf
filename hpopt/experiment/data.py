"""One data set of an experiment, with the test samples appended to the training samples."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from hpopt.automl.inputs import stack_samples
from hpopt.data import Dataset, load_dataset
from hpopt.experiment.data_spec import DataSpec
from hpopt.experiment.features import get_loaded_features
from hpopt.tasks import TASKS, Task


@dataclass(frozen=True)
class ExperimentData:
    name: str
    dataset: Dataset
    features: Any = None
    """As the experiment gives them. `dataset` has only the descriptors of their first set."""

    @classmethod
    def load(cls, spec: DataSpec, **options: Any) -> ExperimentData:
        """Read the data set. `options` add to or replace the keywords that `spec` gives."""
        keywords = spec.model_dump(exclude={"train", "name"}) | options
        keywords["features"] = get_loaded_features(keywords["features"])
        dataset = load_dataset(spec.train, **keywords)
        return cls(spec.name or dataset.name, dataset, spec.features)

    @property
    def task(self) -> Task:
        return TASKS[self.dataset.task]

    @property
    def parts(self) -> list[Dataset]:
        return [self.dataset] if self.dataset.test is None else [self.dataset, self.dataset.test]

    @cached_property
    def X(self) -> Any:
        return stack_samples([part.X for part in self.parts])

    @cached_property
    def y(self) -> np.ndarray:
        """The labels, as read."""
        return np.concatenate([part.y for part in self.parts])

    @property
    def classes(self) -> list[str]:
        return self._classes_and_targets[0]

    @property
    def targets(self) -> np.ndarray:
        return self._classes_and_targets[1]

    @cached_property
    def _classes_and_targets(self) -> tuple[list[str], np.ndarray]:
        return self.task.convert_labels(self.y)

    @cached_property
    def strata(self) -> np.ndarray:
        return self.task.get_strata(self.y)

    @cached_property
    def sequences(self) -> list[str] | None:
        if self.dataset.sequences is None:
            return None
        return [sequence for part in self.parts for sequence in part.sequences or ()]

    @cached_property
    def groups(self) -> np.ndarray | None:
        """The data's groups. Each sample of a test file without groups is a group of its own."""
        return self._name_groups([part.groups for part in self.parts])

    def _name_groups(self, groups_by_part: list[np.ndarray | None]) -> np.ndarray | None:
        if self.dataset.groups is None:
            return None
        # The prefixes are part of the stored format: they determine `sha256` and the folds.
        names: list[str] = []
        for part, groups in zip(self.parts, groups_by_part, strict=False):
            if groups is None:
                names += [f"alone {index}" for index in range(len(part.y))]
            else:
                names += [f"in {group}" for group in groups]
        return np.array(names)

    @cached_property
    def sha256(self) -> str:
        """The digest of the parsed values, which is independent of the file's format."""
        digest = hashlib.sha256()
        groups = self._name_groups([self.dataset.groups, None])  # format 1 had no test groups
        fields: list[Any] = [self.y, self.dataset.feature_names, self.sequences, groups]
        for values in [*fields, [len(self.dataset.y)]]:
            digest.update("\0".join(map(str, () if values is None else values)).encode() + b"\n")
        # Sequences identify their features, which may round differently on another machine.
        if self.sequences is None or self.dataset.schema.extra_sequences:
            X = self.X
            for array in (X.data, X.indices, X.indptr) if scipy.sparse.issparse(X) else (X,):
                digest.update(np.ascontiguousarray(array, "<f8").data)
        return digest.hexdigest()
