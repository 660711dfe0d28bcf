"""Saving and loading a model, with a check that it still predicts the same."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import sklearn

from hpopt.data.dataset import Dataset
from hpopt.data.preparation import ImputingOneHotEncoder, compute_medians
from hpopt.errors import HpoptError
from hpopt.prediction.calibration import Calibration
from hpopt.prediction.check_rows import generate_check_rows
from hpopt.prediction.model import Model
from hpopt.prediction.novelty import NoveltyDetector
from hpopt.prediction.steps import find_hit_estimator
from hpopt.proteins.features import pin_features, restore_released_features
from hpopt.store.model_file import MODEL_FILE_NAME, SavedModel, read_model_file, write_model_file
from hpopt.utils.files import write_atomically
from hpopt.utils.text import format_list

# Rounding on another machine may change the prediction of a row on a boundary, but not of several.
_MIN_AGREEMENT = 0.9
_REGRESSION_TOLERANCE = 1e-4  # relative to the largest prediction; allows for float32 rounding


def save_model(
    directory: str | os.PathLike[str],
    pipeline: Any,
    dataset: Dataset,
    classes: Sequence[str] | None = None,
    target_scaling: tuple[float, float] | None = None,
    calibration: Calibration | None = None,
    novelty_detector: NoveltyDetector | None = None,
) -> None:
    """Save a fitted pipeline as `model.zip`, unless it would not load and predict the same.

    Parameters
    ----------
    directory : str or path
    pipeline : sklearn.pipeline.Pipeline
        Fitted on `dataset.X`.
    dataset : Dataset
    classes : sequence of str, optional
        The class names, if `pipeline` predicts indices into them instead of names.
    target_scaling : (float, float), optional
        For regression, `(offset, scale)`: a prediction is `offset + scale * pipeline.predict(X)`.
    calibration : Calibration, optional
    novelty_detector : NoveltyDetector, optional
    """
    has_imputer = isinstance(pipeline[0], ImputingOneHotEncoder)
    check_rows = generate_check_rows(dataset)
    if hit_estimator := find_hit_estimator(pipeline):  # it stores these sequences in any case
        sequences = np.resize(np.array(hit_estimator.sequences_, object), len(check_rows))
        check_rows = np.column_stack([sequences, check_rows])
    try:
        check_predictions = _predict_as_text(pipeline, check_rows)
    except ValueError:  # RadiusNeighborsClassifier, for example, rejects outliers
        check_predictions = None
    class_names = np.unique(dataset.y) if classes is None else classes
    model = SavedModel(
        versions=_format_versions(),
        classes=[] if target_scaling else [str(name) for name in class_names],
        schema=replace(dataset.schema, features=pin_features(dataset.schema.features)),
        pipeline=pipeline,
        fill_values=None if has_imputer or dataset.schema.sparse else compute_medians(dataset.X),
        check_rows=check_rows,
        check_predictions=check_predictions,
        predicts_indices=classes is not None,
        target_scaling=target_scaling,
        calibration=calibration,
        novelty_detector=novelty_detector,
    )
    with write_atomically(Path(directory) / MODEL_FILE_NAME) as temporary_path:
        try:
            trust = write_model_file(temporary_path, model)
            if not _reproduces_predictions(read_model_file(temporary_path, trust)):
                raise ValueError("it predicts differently after loading")
        except OSError:
            raise
        except Exception as error:  # an estimator's attributes may be of any type
            raise HpoptError(
                f"{type(pipeline[-1]).__name__} cannot be saved without pickle ({error}). "
                "Fit it in Python with the best parameters instead."
            ) from error


def load_model(directory: str | os.PathLike[str], *, trust: Collection[str] = ()) -> Model:
    """Load a run's saved model. The file contains no code.

    Parameters
    ----------
    directory : str or path
        A run's output directory, or its `model.zip`.
    trust : list of str
        Classes or packages outside scikit-learn and hpopt that may be imported and run.

    Returns
    -------
    Model

    Raises
    ------
    HpoptError
        If the file is missing or damaged, needs more `trust`, or predicts differently than it did.
    """
    path = Path(directory)
    if not (path.is_file() and (path.suffix == ".zip" or is_zipfile(path))):
        path /= MODEL_FILE_NAME
    if not path.is_file():
        if paths := sorted(Path(directory).glob(f"models/*/{MODEL_FILE_NAME}")):
            names = format_list((str(path.parent) for path in paths), quoted=False)
            raise HpoptError(f"{directory} has a model for each data set. Pass one of: {names}.")
        raise HpoptError(
            f"There is no saved model in {directory}. Pass the output directory of a finished run, "
            f"which contains {MODEL_FILE_NAME}."
        )
    try:
        saved = read_model_file(path, [trust] if isinstance(trust, str) else trust)
        is_reproduced = _reproduces_predictions(saved)
    except HpoptError as error:
        raise HpoptError(f"Cannot load {path}: {str(error).rstrip('.')}.") from None
    except ModuleNotFoundError as error:
        raise HpoptError(
            f"Cannot load {path}: it needs the module {error.name}. Install it, or add its "
            "directory to PYTHONPATH."
        ) from None
    except Exception as error:  # a damaged file can fail anywhere
        raise HpoptError(
            f"Cannot load {path}: it is damaged, or incompatible with the installed libraries "
            f"({type(error).__name__}: {error}). Run its experiment again."
        ) from error
    if not is_reproduced:
        raise HpoptError(
            f"{path} predicts differently with {_format_versions()} than when it was saved with "
            f"{saved.versions}. It is damaged, or needs the libraries that it was saved with. "
            "Install those, or run its experiment again."
        )
    saved.schema.features = restore_released_features(saved.schema.features)
    return Model(
        saved.pipeline,
        saved.schema,
        saved.classes,
        saved.fill_values,
        saved.predicts_indices,
        saved.target_scaling,
        saved.calibration,
        saved.novelty_detector,
    )


def _format_versions() -> str:
    return f"hpopt {version('hpopt')} and scikit-learn {sklearn.__version__}"


def _predict_as_text(pipeline: Any, X: Any) -> np.ndarray:
    return np.asarray(pipeline.predict(X), dtype=str)


def _reproduces_predictions(saved: SavedModel) -> bool:
    """Return whether the check rows get their saved predictions, or prediction is random."""
    if saved.check_predictions is None:
        return True
    predictions = _predict_as_text(saved.pipeline, saved.check_rows)
    is_equal = predictions == saved.check_predictions
    if saved.target_scaling:
        expected = saved.check_predictions.astype(float)
        tolerance = _REGRESSION_TOLERANCE * np.abs(expected).max()
        is_equal = np.isclose(predictions.astype(float), expected, rtol=0, atol=tolerance)
    if np.mean(is_equal) >= _MIN_AGREEMENT:
        return True
    return not np.array_equal(predictions, _predict_as_text(saved.pipeline, saved.check_rows))
