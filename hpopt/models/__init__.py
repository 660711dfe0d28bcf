"""Estimators, and the catalog of models that an experiment can name."""

from hpopt.models.elm import ELMClassifier, ELMRegressor, OPELMClassifier
from hpopt.models.kernel_ridge import KernelRidgeClassifier
from hpopt.models.lm_network import LMNetworkClassifier
from hpopt.models.sae_elm import SaEELMClassifier
from hpopt.models.selection import ColumnSelector
from hpopt.models.voting import VELMClassifier, VOPELMClassifier

__all__ = [
    "ColumnSelector",
    "ELMClassifier",
    "ELMRegressor",
    "KernelRidgeClassifier",
    "LMNetworkClassifier",
    "OPELMClassifier",
    "SaEELMClassifier",
    "VELMClassifier",
    "VOPELMClassifier",
]
