"""Contract checks for custom tuners and sweeps."""

from hpopt.testing.tuner_checks import CHECKS, check_tuner
lazy from hpopt.testing.sweep_checks import check_sweep

__all__ = ["CHECKS", "check_sweep", "check_tuner"]
