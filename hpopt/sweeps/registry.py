"""The fast sweeps, in order of preference. A candidate that none supports is cloned and fitted."""

from hpopt.sweeps.base import Sweep
from hpopt.sweeps.elastic_net import ElasticNetSweep
from hpopt.sweeps.elm import ELMSweep, PrunedELMSweep
from hpopt.sweeps.ensemble import GradientBoostingSweep, HistGradientBoostingSweep
from hpopt.sweeps.ensemble_libraries import LightGBMSweep, XGBoostSweep
from hpopt.sweeps.forest import ForestSweep
from hpopt.sweeps.logistic import LogisticSweep
from hpopt.sweeps.neighbors import NeighborsSweep
from hpopt.sweeps.ridge import KernelRidgeSweep, RidgeSweep
from hpopt.sweeps.svm import SVMSweep

FAST_SWEEPS: list[Sweep] = [
    SVMSweep(),
    PrunedELMSweep(),
    ELMSweep(),
    NeighborsSweep(),
    RidgeSweep(),
    KernelRidgeSweep(),
    ElasticNetSweep(),
    LogisticSweep(),
    ForestSweep(),
    GradientBoostingSweep(),
    HistGradientBoostingSweep(),
    XGBoostSweep(),
    LightGBMSweep(),
]
