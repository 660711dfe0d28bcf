"""Random search, the baseline."""

from dataclasses import dataclass

import numpy as np

from hpopt.tuners.base import Tuner

_BATCH_SIZE = 256


@dataclass
class RandomSearch(Tuner):
    """Independent samples, uniform on the scale of each dimension."""

    method = "random"

    def ask(self) -> np.ndarray:
        return self.rng.random((_BATCH_SIZE, self.space.width))
