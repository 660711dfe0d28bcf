"""Tuners propose batches of candidates, independently of models and data."""

from hpopt.tuners.auto import Auto
from hpopt.tuners.base import CostModel, Tuner
from hpopt.tuners.bayesian import GP
from hpopt.tuners.genetic import GeneticAlgorithm
from hpopt.tuners.genetic_swarm import GeneticSwarm
from hpopt.tuners.grid import Grid
from hpopt.tuners.random_search import RandomSearch
from hpopt.tuners.registry import BUILT_IN, make_tuner, resolve_tuner_class
from hpopt.tuners.swarm import ParticleSwarm
from hpopt.tuners.tpe import TPE
from hpopt.tuners.zoom import Zoom

__all__ = [
    "BUILT_IN",
    "GP",
    "TPE",
    "Auto",
    "CostModel",
    "GeneticAlgorithm",
    "GeneticSwarm",
    "Grid",
    "ParticleSwarm",
    "RandomSearch",
    "Tuner",
    "Zoom",
    "make_tuner",
    "resolve_tuner_class",
]
