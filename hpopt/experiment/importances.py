"""Permutation importances of a search's model, on the test samples of its split."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from sklearn.utils import gen_batches

from hpopt.evaluation.threads import limit_native_threads
from hpopt.experiment.heldout import EncodedSplit, predict_encoded
from hpopt.experiment.model_fitter import ModelFitter
from hpopt.metrics import get_scorer_info
from hpopt.metrics.permutation import compute_permutation_importance
from hpopt.proteins.features import describe_feature
from hpopt.store.records import ImportanceRecord, SearchRecord
from hpopt.sweeps.fitting import capture_warnings

_BATCH_SIZE = 3000


def compute_importance_record(
    fitter: ModelFitter,
    encoded: EncodedSplit,
    search: SearchRecord,
    targets: np.ndarray,
    scoring: str,
    positive_class: int | None,
    max_predictions: int,
    check_timeout: Callable[[], None],
) -> ImportanceRecord:
    """`check_timeout` is called before each batch of predictions, and may raise."""
    inputs = fitter.inputs
    feature_names = inputs.feature_names
    if inputs.dataset.sequences is not None:
        feature_names = list(map(describe_feature, feature_names))
    # Lazily, because nothing is predicted if there are too many features.
    get_pipeline = cache(partial(fitter.fit_final_model, encoded, search))

    def predict_batch(X: np.ndarray) -> np.ndarray:
        check_timeout()
        if get_scorer_info(scoring).response == "predictions":
            return encoded.encoder.decode(predict_encoded(get_pipeline(), X))
        (class_scores,) = encoded.encoder.predict_class_scores(get_pipeline(), X).values()
        return class_scores

    def predict_response(X: np.ndarray) -> np.ndarray:
        with capture_warnings(), limit_native_threads():
            batches = gen_batches(len(X), _BATCH_SIZE)
            return np.concatenate([predict_batch(X[rows]) for rows in batches])

    test = encoded.split.test
    importances = compute_permutation_importance(
        predict_response,
        inputs.X[test],
        targets[test],
        scoring,
        feature_names,
        inputs.feature_sets,
        seed=encoded.split.seed,
        positive_class=positive_class,
        max_predictions=max_predictions,
    )
    return ImportanceRecord(search.data, search.split, search.model, search.tuner, *importances)
