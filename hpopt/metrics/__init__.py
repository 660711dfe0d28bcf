"""Metrics for many candidates at once, and the properties of scikit-learn's scorer names.

One call of a scikit-learn metric costs more than a fit on a fast path.
"""

from hpopt.metrics.classification import compute_binary_auc, get_batch_metric
from hpopt.metrics.regression import get_regression_metric
from hpopt.metrics.scorers import ScorerInfo, get_scorer_info

__all__ = [
    "ScorerInfo",
    "compute_binary_auc",
    "get_batch_metric",
    "get_regression_metric",
    "get_scorer_info",
]
