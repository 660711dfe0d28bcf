import numpy as np
import pytest

from hpopt.tasks import CLASSIFICATION


@pytest.mark.parametrize("seed", range(5))
def test_class_encoder_numbers_training_classes_consecutively(seed):
    targets = np.random.default_rng(seed).integers(9, size=30)
    encoder = CLASSIFICATION.fit_encoder(targets, np.arange(6), standardize=False)
    encoded = encoder.encode(targets)
    np.testing.assert_array_equal(encoded[:6], np.unique(targets[:6], return_inverse=True)[1])
    np.testing.assert_array_equal(encoder.decode(encoded), targets)
