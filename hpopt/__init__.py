"""Fast hyperparameter optimization for SVMs, ELMs and any scikit-learn estimator."""

# Imports are lazy because scikit-learn takes a second to load, and `hpopt --help` does not need it.
lazy from hpopt import data, report, testing, tuners
lazy from hpopt.data import Dataset, load_dataset
lazy from hpopt.errors import HpoptError
lazy from hpopt.models import (
    ColumnSelector,
    ELMClassifier,
    ELMRegressor,
    KernelRidgeClassifier,
    LMNetworkClassifier,
    OPELMClassifier,
    SaEELMClassifier,
    VELMClassifier,
    VOPELMClassifier,
)
lazy from hpopt.optimize import maximize, minimize
lazy from hpopt.prediction import load_model
lazy from hpopt.proteins.alignment_model import AlignmentClassifier, AlignmentFeatures
lazy from hpopt.proteins.best_hit import BestHitClassifier
lazy from hpopt.proteins.composition import Composition
lazy from hpopt.proteins.esm import ESM2
lazy from hpopt.proteins.homology import homology_groups
lazy from hpopt.proteins.ngram import NGram
lazy from hpopt.proteins.physicochemical import Physicochemical
lazy from hpopt.search.optimizer import Optimizer
lazy from hpopt.search_cv import SearchCV
lazy from hpopt.space import Integer, Log2, Real, Subset
lazy from hpopt.trials import TrialState
lazy from hpopt.tuners import GeneticAlgorithm, Grid, ParticleSwarm, Tuner

__version__ = "0.1.0"
__all__ = [
    "ESM2",
    "AlignmentClassifier",
    "AlignmentFeatures",
    "BestHitClassifier",
    "ColumnSelector",
    "Composition",
    "Dataset",
    "ELMClassifier",
    "ELMRegressor",
    "GeneticAlgorithm",
    "Grid",
    "HpoptError",
    "Integer",
    "KernelRidgeClassifier",
    "LMNetworkClassifier",
    "Log2",
    "NGram",
    "OPELMClassifier",
    "Optimizer",
    "ParticleSwarm",
    "Physicochemical",
    "Real",
    "SaEELMClassifier",
    "SearchCV",
    "Subset",
    "TrialState",
    "Tuner",
    "VELMClassifier",
    "VOPELMClassifier",
    "data",
    "homology_groups",
    "load_dataset",
    "load_model",
    "maximize",
    "minimize",
    "report",
    "testing",
    "tuners",
]
