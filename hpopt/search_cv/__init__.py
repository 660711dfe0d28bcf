"""The scikit-learn API."""

from hpopt.search_cv.estimator import SearchCV

__all__ = ["SearchCV"]
