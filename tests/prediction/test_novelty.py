import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

from hpopt.prediction.novelty import NoveltyInputs, fit_novelty_detector


def sample_blobs(rng, n_samples, n_features):
    y = rng.integers(2, size=n_samples)
    return rng.normal(size=(n_samples, n_features)) + 4 * y[:, None], y


def fit_detector(X, y):
    return fit_novelty_detector(NoveltyInputs(X), y, list(KFold(5).split(y)))


@pytest.mark.parametrize("n_features", [2, 30, 1500])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_detect_novelty_flags_shifted_samples_and_few_others(n_features, convert):
    rng = np.random.default_rng(0)
    X, y = sample_blobs(rng, 400, n_features)
    detector = fit_detector(convert(X), y)
    X_new, y_new = sample_blobs(rng, 500, n_features)
    assert 0.005 < detector.detect_novelty(NoveltyInputs(convert(X_new)), y_new).mean() < 0.1
    assert detector.detect_novelty(NoveltyInputs(convert(X_new - 5)), y_new).mean() > 0.95


def test_fit_novelty_detector_stores_no_training_sample():
    X, y = sample_blobs(np.random.default_rng(0), 50, 3)
    y[0] = 2  # a class of one sample
    detector = fit_detector(X, y)
    points = X @ detector.projection
    assert np.linalg.norm(points[:, None] - detector.prototypes, axis=2).min() > 1e-3


def test_detect_novelty_exempts_homologs():
    X, y = sample_blobs(np.random.default_rng(0), 50, 3)
    inputs = NoveltyInputs(np.full((2, 3), 50.0), has_homolog=np.array([True, False]))
    assert fit_detector(X, y).detect_novelty(inputs, y[:2]).tolist() == [False, True]
