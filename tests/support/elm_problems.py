from functools import partial

import numpy as np
from sklearn.datasets import make_classification

from hpopt import (
    ELMClassifier,
    LMNetworkClassifier,
    OPELMClassifier,
    SaEELMClassifier,
    VELMClassifier,
    VOPELMClassifier,
)

ELM_CLASSES = [ELMClassifier, OPELMClassifier, VELMClassifier, VOPELMClassifier]
CLASSIFIER_CLASSES = [
    *ELM_CLASSES,
    LMNetworkClassifier,
    partial(SaEELMClassifier, population_size=6, generations=6),
]
ACTIVATIONS = ["linear", "sigmoid", "gaussian"]


def make_problem(n_samples=90, n_classes=3, n_features=12, seed=0):
    return make_classification(
        n_samples,
        n_features,
        n_informative=6,
        n_redundant=0,
        n_classes=n_classes,
        random_state=seed,
    )


def make_targets(y):
    return np.where(y[:, None] == np.unique(y), 1.0, -1.0)


def predict_outputs(model, X):
    """Call `predict_proba` if the model has it, or else `decision_function`."""
    return getattr(model, "predict_proba", getattr(model, "decision_function", None))(X)
