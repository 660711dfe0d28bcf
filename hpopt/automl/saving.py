"""Conversion of a fitted final model to a saved one, which needs nothing else from its run."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from hpopt.automl.inputs import ModelInputs
from hpopt.automl.portfolio import Fold
from hpopt.models.inputs import InputSelector
from hpopt.prediction import save_model
from hpopt.prediction.calibration import Calibration
from hpopt.prediction.ensemble import Ensemble
from hpopt.prediction.novelty import NoveltyInputs, find_homolog_mask, fit_novelty_detector
from hpopt.prediction.steps import encode_categories, find_hit_estimator, list_steps


def save_final_model(
    directory: Path,
    pipeline: Pipeline,
    calibration: Calibration | None,
    inputs: ModelInputs,
    y: np.ndarray,
    folds: list[Fold],
    decoding: dict[str, Any],
) -> None:
    """Save `pipeline`, which was fitted on the leading samples of `inputs`, with targets `y`.

    `folds` are its inner folds, and `decoding` has keywords of `save_model`. This modifies
    `pipeline`, so that it takes only the descriptors that it uses, and sequences for indices.
    """
    selectors = [step for step in list_steps(pipeline) if isinstance(step, InputSelector)]
    dataset, columns = inputs.select_descriptors({c for step in selectors for c in step.columns})
    indices = np.arange(len(y))
    has_homolog = None
    if hit_estimator := find_hit_estimator(pipeline):
        has_homolog = find_homolog_mask(hit_estimator.table.get_hits(indices, indices))
        hit_estimator.set_params(table=None, n_jobs=-1)
    elif inputs.uses_alignment:
        columns = columns[1:]
    new_indices = {column: index for index, column in enumerate(columns)}
    for selector in selectors:
        selector.columns = tuple(new_indices[column] for column in selector.columns)
    if isinstance(pipeline[-1], Ensemble):
        pipeline[-1].members = ()  # only fitting uses them

    detector = None
    if dataset.task == "classification":
        X = inputs.X[: len(y)][:, columns[1:] if hit_estimator else columns]
        parts = [part for part in (dataset, dataset.test) if part is not None]
        lengths = np.array([len(sequence) for part in parts for sequence in part.sequences or ()])
        novelty_inputs = NoveltyInputs(
            encode_categories(pipeline, X), lengths[: len(y)] if len(lengths) else None, has_homolog
        )
        detector = fit_novelty_detector(novelty_inputs, y, folds)
    save_model(
        directory, pipeline, dataset, calibration=calibration, novelty_detector=detector, **decoding
    )
