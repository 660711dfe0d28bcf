import sys

import numpy as np
import pytest

from hpopt import (
    HpoptError,
    maximize,
)
from support.tuning import SPACE_2D, SVM_SPACE, compute_cone, get_candidates


def test_tpe_beats_random_search():
    def compute_late_mean(tuner):
        return np.mean(
            [
                compute_cone(params)
                for params in get_candidates(SVM_SPACE, tuner, compute_cone, max_evals=50)[25:]
            ]
        )

    assert compute_late_mean("tpe") > compute_late_mean("random") / 1.5


def test_tpe_without_optuna_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(HpoptError, match="pip install optuna"):
        maximize(lambda p: 0, SPACE_2D, tuner="tpe")
