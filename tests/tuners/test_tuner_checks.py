import numpy as np
import pytest

from hpopt import (
    Tuner,
    testing,
)
from hpopt.testing import tuner_checks


class UniformTuner(Tuner):
    def ask(self):
        return self.rng.random((5, self.space.width))


class GlobalRandomTuner(Tuner):
    def ask(self):
        return np.random.random((5, self.space.width))


class PrintingTuner(UniformTuner):
    def tell(self, scores):
        print(scores)


class CornerTuner(UniformTuner):
    def ask(self):
        return super().ask() / 10


@pytest.mark.parametrize(
    ("tuner", "check"),
    [
        (GlobalRandomTuner(), tuner_checks.check_is_deterministic),
        (GlobalRandomTuner(), tuner_checks.check_has_no_side_effects),
        (PrintingTuner(), tuner_checks.check_has_no_side_effects),
        (CornerTuner(), tuner_checks.check_supports_alternatives),
        (CornerTuner(), tuner_checks.check_maximizes_score),
    ],
)
def test_check_detects_contract_violation(tuner, check):
    with pytest.raises(AssertionError):
        check(tuner)


def test_check_tuner_accepts_valid_tuner_class():
    testing.check_tuner(UniformTuner)
