"""Reuse of a slow preprocessing step by all the searches and fits on the same fold."""

import copy
import hashlib
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from hpopt.sweeps.cache import Cache


class TransformerCache(Cache):
    """The results of one transformer. Clones share the cache, and another process starts empty."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return type(self), (self.capacity,)


class CachedTransformer(TransformerMixin, BaseEstimator):
    """Memoizes a deterministic `transformer` of arrays, by the content of its inputs."""

    def __init__(self, transformer: Any, cache: TransformerCache) -> None:
        self.transformer = transformer
        self.cache = cache

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        def fit_clone() -> tuple[Any, np.ndarray]:
            transformer = clone(self.transformer)
            return transformer, transformer.fit_transform(X, y)

        self.key_ = _make_array_key(X), _make_array_key(y)
        # The fitted transformer is assumed to be as large as its input.
        self.transformer_, transformed = self.cache.get_or_compute(
            self.key_, fit_clone, lambda result: X.nbytes + result[1].nbytes
        )
        return transformed.copy()

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.cache.get_or_compute(
            (self.key_, _make_array_key(X)),
            lambda: self.transformer_.transform(X),
            lambda transformed: transformed.nbytes,
        ).copy()


def unwrap_cached_steps(pipeline: Pipeline) -> Pipeline:
    """Return the fitted `pipeline` with its own copy of each cached transformer."""
    return Pipeline(
        [
            (name, copy.deepcopy(step.transformer_) if type(step) is CachedTransformer else step)
            for name, step in pipeline.steps
        ]
    )


def _make_array_key(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    return array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest()
