"""Every number of boosting rounds of XGBoost and LightGBM, from one fit.

Both accept arbitrary keyword parameters, so their sweeps list those that they exclude.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from hpopt.sweeps.declarative import (
    EstimatorSpec,
    Rule,
    is_positive_integer,
    is_seed,
    make_choice_rule,
)
from hpopt.sweeps.ensemble import EnsembleSweep
from hpopt.trials import Params

_MAX_DIRECT_SIZES = 3
_is_unset = make_choice_rule(None)


class _LibrarySweep(EnsembleSweep):
    def supports_params(self, params: Params) -> bool:
        """Apply `rules`, and accept any other parameter but a function, which may have state."""
        rules = self.rules
        return all(
            rules[name](value) if name in rules else not callable(value)
            for name, value in params.items()
        )


class XGBoostSweep(_LibrarySweep):
    estimators: ClassVar = {
        "XGBClassifier": EstimatorSpec("xgboost", ("predict", "predict_proba")),
        "XGBRegressor": EstimatorSpec("xgboost"),
    }
    rules: ClassVar[dict[str, Rule]] = {
        "booster": make_choice_rule(None, "gbtree"),
        "callbacks": _is_unset,
        "early_stopping_rounds": _is_unset,
        "n_estimators": is_positive_integer,
        "random_state": is_seed,
        # Dropout rescales earlier trees, and an updater may rewrite them.
        **dict.fromkeys(("rate_drop", "one_drop", "process_type", "updater"), _is_unset),
    }

    def predict_prefixes(
        self, model: Any, X: Any, sizes: list[int], method: str
    ) -> Iterator[np.ndarray]:
        for size in sizes:
            yield getattr(model, method)(X, iteration_range=(0, size))


class LightGBMSweep(_LibrarySweep):
    estimators: ClassVar = {
        "LGBMClassifier": EstimatorSpec(
            "lightgbm", ("predict", "decision_function", "predict_proba")
        ),
        "LGBMRegressor": EstimatorSpec("lightgbm"),
    }
    rules: ClassVar[dict[str, Rule]] = {
        "boosting_type": make_choice_rule("gbdt", "goss"),
        "n_estimators": is_positive_integer,
        "random_state": is_seed,
        # The aliases of boosting_type, n_estimators and early stopping.
        **dict.fromkeys(
            """
            boost boosting max_iter n_iter nrounds num_boost_round num_iteration num_iterations
            num_round num_rounds num_tree num_trees early_stopping early_stopping_round
            early_stopping_rounds n_iter_no_change
            """.split(),  # noqa: SIM905
            lambda value: False,
        ),
    }

    def fit_model(self, model: Any, X: Any, y: np.ndarray, fit_params: Params) -> None:
        # A round that finds no split adds no tree, but with subsampling a later round may.
        counts: list[int] = []
        callbacks = [lambda state: counts.append(state.model.current_iteration())]
        model.fit(X, y, callbacks=callbacks, **fit_params)
        model.iteration_counts_ = counts

    def predict_prefixes(
        self, model: Any, X: Any, sizes: list[int], method: str
    ) -> Iterator[np.ndarray]:
        counts = [model.iteration_counts_[size - 1] for size in sizes]
        has_labels = method == "predict" and is_classifier(model)
        predict = model.predict_proba if has_labels else getattr(model, method)
        largest = predict(X, num_iteration=counts[-1])
        # Summing margins visits each tree once. The link is whichever reproduces `largest`.
        margins = _accumulate_margins(model, X, counts) if len(counts) > _MAX_DIRECT_SIZES else []
        links = (link for link in _LINKS if margins and _is_close(link(margins[-1]), largest))
        if link := next(links, None):
            responses = [link(margin) for margin in margins[:-1]]
        else:
            responses = [predict(X, num_iteration=count) for count in counts[:-1]]
        for response in [*responses, largest]:
            yield model.classes_[response.argmax(axis=1)] if has_labels else response


def _accumulate_margins(model: Any, X: Any, counts: list[int]) -> list[np.ndarray]:
    """Return the raw scores of a LightGBM model after each of `counts` iterations."""
    margins: list[np.ndarray] = []
    total: Any = 0.0
    for start, stop in pairwise([0, *counts]):
        if stop > start:
            total = total + model.booster_.predict(
                X, start, stop - start, raw_score=True, num_threads=1
            )
        margins.append(total)
    return margins


def _compute_probabilities(margin: np.ndarray) -> np.ndarray:
    if margin.ndim == 2:
        return softmax(margin, axis=1)
    positive = expit(margin)
    return np.column_stack([1 - positive, positive])


def _is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-12, atol=1e-14)


_LINKS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (np.asarray, _compute_probabilities)
