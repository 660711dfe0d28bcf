"""A fitted model that maps raw sequences or rows to class names or real values."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hpopt.data.input_conversion import encode_objects
from hpopt.data.schema import EncodedTable, Schema
from hpopt.data.streaming import stream_blocks
from hpopt.errors import HpoptError
from hpopt.prediction.calibration import Calibration
from hpopt.prediction.novelty import NoveltyDetector, NoveltyInputs, find_homolog_mask
from hpopt.prediction.steps import encode_categories, find_hit_estimator


class Predictions(NamedTuple):
    """The results for a block of samples. Those that the model cannot give are None."""

    values: np.ndarray
    probabilities: np.ndarray | None = None
    confidence: np.ndarray | None = None
    is_novel: np.ndarray | None = None


@dataclass(eq=False)
class Model:
    """A tuned model, as returned by `load_model`.

    Attributes
    ----------
    pipeline : sklearn.pipeline.Pipeline
        The fitted steps, which take the output of `features`.
    schema : Schema
        The conversion from input columns or sequences to features.
    classes : list of str
        The class names. Empty for regression.
    fill_values : ndarray of shape (n_features,) or None
        Replacements for missing values, if the pipeline has no imputer.
    predicts_indices : bool
        Whether `pipeline` predicts indices into `classes` instead of class names.
    target_scaling : (float, float) or None
        For regression, `(offset, scale)`: a prediction is `offset + scale * pipeline.predict(X)`.
    calibration : Calibration or None
    novelty_detector : NoveltyDetector or None
        Both are None for regression, and for a model that release 0.1.0 saved.
    """

    pipeline: Any
    schema: Schema
    classes: list[str]
    fill_values: np.ndarray | None = None
    predicts_indices: bool = False
    target_scaling: tuple[float, float] | None = None
    calibration: Calibration | None = None
    novelty_detector: NoveltyDetector | None = None

    def predict(self, data: Any) -> np.ndarray:
        """Predict the class or the target value of each sample.

        Parameters
        ----------
        data : list, DataFrame, Dataset, ndarray or Path
            A list of sequences; a list of rows, each a dict or a list of feature values; a
            DataFrame; a Dataset; a numeric array like `Dataset.X`; or the Path of a file.

        Returns
        -------
        ndarray of shape (n_samples,)
            Of str for classification, and of float for regression.
        """
        blocks = self._iter_blocks(data)
        return np.concatenate([self._predict_values(self._prepare_input(b)) for b in blocks])

    def predict_proba(self, data: Any) -> np.ndarray:
        """Predict class probabilities, which were calibrated on out-of-fold predictions.

        Parameters
        ----------
        data : list, DataFrame, Dataset, ndarray or Path
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow `classes`.
        """
        self.check_has_probabilities()
        blocks = self._iter_blocks(data)
        return np.concatenate([self._predict_classes(self._prepare_input(b))[1] for b in blocks])

    def detect_novelty(self, data: Any) -> np.ndarray:
        """Find the samples that are unlike the training samples of their predicted class.

        Parameters
        ----------
        data : list, DataFrame, Dataset, ndarray or Path
            As for `predict`.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
        """
        self.check_has_probabilities()
        blocks = self._iter_blocks(data)
        return np.concatenate([np.asarray(self.predict_block(b).is_novel) for b in blocks])

    def check_has_probabilities(self) -> None:
        """Raise HpoptError unless the model is a calibrated classifier."""
        if not self.classes:
            raise HpoptError("A regression model has no class probabilities and no novelty.")
        if self.calibration is None:
            raise HpoptError(
                "This model was saved without a calibration, as release 0.1.0 saved every model. "
                "Delete its model.zip, and run its experiment again."
            )

    def predict_block(self, block: EncodedTable) -> Predictions:
        """Compute all results for samples that `schema` has encoded."""
        X = self._prepare_input(block)
        if self.calibration is None:
            return Predictions(self._predict_values(X))
        indices, probabilities = self._predict_classes(X)
        confidence = probabilities[np.arange(len(indices)), indices]
        is_novel = None
        if detector := self.novelty_detector:
            is_novel = detector.detect_novelty(self._describe_samples(block), indices)
        return Predictions(np.array(self.classes)[indices], probabilities, confidence, is_novel)

    def features(self, data: Any) -> Any:
        """Compute the input of `pipeline`, for calling its other methods.

        Parameters
        ----------
        data : list, DataFrame, Dataset or ndarray
            As for `predict`.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_features)
            For a model that aligns sequences, they are an additional first column.
        """
        return self._prepare_input(encode_objects(data, self.schema))

    def _iter_blocks(self, data: Any) -> Iterator[EncodedTable]:
        if isinstance(data, os.PathLike):
            yield from (EncodedTable(b.X, b.sequences) for b in stream_blocks(data, self.schema))
        else:
            yield encode_objects(data, self.schema)

    def _predict_values(self, X: Any) -> np.ndarray:
        predictions = self.pipeline.predict(X)
        if self.target_scaling is not None:
            offset, scale = self.target_scaling
            return offset + scale * np.ravel(predictions).astype(float)
        if self.predicts_indices:
            return np.array(self.classes)[np.ravel(predictions).astype(np.intp)]
        return np.asarray(predictions, dtype=str)

    def _predict_classes(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        assert self.calibration is not None
        return self.calibration.predict_classes(self.pipeline, X)

    def _describe_samples(self, block: EncodedTable) -> NoveltyInputs:
        X = encode_categories(self.pipeline, self._fill_features(block.X))
        if not self.schema.sequence:
            return NoveltyInputs(X)
        sequences = _require_sequences(block)
        estimator = find_hit_estimator(self.pipeline)
        has_homolog = estimator and find_homolog_mask(estimator.find_training_hits(sequences))
        return NoveltyInputs(X, np.array(list(map(len, sequences))), has_homolog)

    def _prepare_input(self, block: EncodedTable) -> Any:
        X = self._fill_features(block.X)
        if find_hit_estimator(self.pipeline) is None:
            return X
        return np.column_stack([np.array(_require_sequences(block), object), X])

    def _fill_features(self, X: Any) -> Any:
        if self.schema.sparse:
            return sparse.csr_matrix(X)
        if sparse.issparse(X):
            X = X.toarray()
        return X if self.fill_values is None else np.where(np.isnan(X), self.fill_values, X)


def _require_sequences(block: EncodedTable) -> list[str]:
    if block.sequences is None:
        raise HpoptError("This requires the sequences themselves, but got a numeric array.")
    return block.sequences
