import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from hpopt import AlignmentClassifier, AlignmentFeatures, BestHitClassifier, NGram, SearchCV
from hpopt.proteins import alignment_model
from hpopt.proteins.hits import HitTable
from hpopt.splitting.folds import make_stratified_folds
from hpopt.store.estimator_codec import Encoder, decode_value
from support.sequences import make_mutant, make_protein, make_superfamilies

SEQUENCES, LABELS, FAMILIES = make_superfamilies(np.random.default_rng(0), 2, 50)
TABLE = HitTable(SEQUENCES, FAMILIES)
X = np.c_[np.arange(len(SEQUENCES)), NGram().transform(SEQUENCES)]
MODELS = {
    "best_hit": lambda: make_pipeline(BestHitClassifier(TABLE)),
    "classifier": lambda: make_pipeline(AlignmentClassifier(TABLE)),
    "features": lambda: make_pipeline(AlignmentFeatures(TABLE), MinMaxScaler(), SVC()),
}


def compute_accuracy(name, y):
    folds = make_stratified_folds(y, FAMILIES, 4, 0)
    return cross_val_score(MODELS[name](), X, y, cv=folds).mean()


@pytest.mark.parametrize("name", MODELS)
def test_alignment_model_recognizes_remote_homologs(name):
    assert compute_accuracy(name, LABELS) > 0.95


@pytest.mark.parametrize("name", MODELS)
def test_alignment_model_is_at_chance_on_random_family_labels(name):
    rngs = map(np.random.default_rng, range(4))
    scores = [compute_accuracy(name, rng.permutation(100)[FAMILIES] % 2) for rng in rngs]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("name", MODELS)
def test_alignment_model_predicts_from_sequences_after_saving(name):
    pipeline = MODELS[name]().fit(X[20:], LABELS[20:])
    method = "decision_function" if name == "features" else "predict_proba"
    expected = getattr(pipeline, method)(X[:20])
    pipeline[0].set_params(table=None)
    encoder = Encoder()
    encoded = encoder.encode(pipeline)
    loaded = decode_value(encoded, encoder.arrays.__getitem__, trust=())
    rows = X[:20].astype(object)
    rows[:, 0] = SEQUENCES[:20]
    np.testing.assert_allclose(getattr(loaded, method)(rows), expected, atol=1e-9)


def test_alignment_features_of_repeated_indices_match_single_rows():
    transformer = AlignmentFeatures(TABLE).fit(X[20:], LABELS[20:])
    rows = X[:12].copy()
    rows[:, 0] = [7, 3, 7, 0] * 3
    expected = np.vstack([transformer.transform(row[None]) for row in rows])
    np.testing.assert_allclose(transformer.transform(rows), expected, atol=1e-12)


def test_alignment_features_exclude_own_cluster_from_training_rows():
    rng = np.random.default_rng(0)
    parents = [make_protein(rng, 80) for _ in range(60)]
    sequences = [make_mutant(rng, parent, 0.9) for parent in parents for _ in range(2)]
    y = np.repeat(np.arange(60) % 2, 2)
    transformer = AlignmentFeatures()
    assert np.mean(transformer.fit_transform(sequences, y).argmax(axis=1) == y) < 0.7
    assert transformer.get_feature_names_out().tolist() == ["alignment_0", "alignment_1"]
    # No training row had a homolog to learn from, but a new sequence's homolog must still count.
    assert transformer.transform(parents).argmax(axis=1).tolist() == y[::2].tolist()


def test_alignment_classifier_learns_from_numeric_features():
    y = np.random.default_rng(0).permutation(100)[FAMILIES] % 2
    rows = np.c_[X[:, 0], y + np.random.default_rng(1).normal(0, 0.1, len(y))]
    assert AlignmentClassifier(TABLE).fit(rows[40:], y[40:]).score(rows[:40], y[:40]) > 0.95


@pytest.mark.parametrize("max_samples", [2000, 50])
def test_fit_ridge_matches_refitting_without_each_group(max_samples, monkeypatch):
    monkeypatch.setattr(alignment_model, "_MAX_RIDGE_SAMPLES", max_samples)
    model = AlignmentClassifier(TABLE).fit(X, LABELS)
    groups = FAMILIES // 20
    actual = model._fit_ridge(X[:, 1:], groups)
    scaled = X[:, 1:] / model.feature_scales_
    basis = np.linspace(0, 199, min(200, max_samples)).round().astype(int)
    for group in range(5):
        train = basis[groups[basis] != group]
        ridge = KernelRidge(alpha=0.5, kernel="rbf", gamma=0.5 / 56)
        ridge.fit(scaled[train], np.eye(2)[LABELS[train]] - 0.5)
        expected = ridge.predict(scaled[groups == group])
        np.testing.assert_allclose(actual[groups == group], expected, atol=1e-9)


def test_search_cv_tunes_svm_on_alignment_features():
    search = SearchCV(MODELS["features"](), {"svc__C": [1, 8], "svc__gamma": [0.1]}, cv=3)
    assert search.fit(X, LABELS, groups=FAMILIES).best_score_ > 0.95
