import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from hpopt import BestHitClassifier, HpoptError
from hpopt.proteins.hits import HitTable, find_hits
from support.sequences import make_superfamilies

SEQUENCES, LABELS, FAMILIES = make_superfamilies(np.random.default_rng(0))


def test_best_hit_transfers_label_of_most_significant_alignment():
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 40)
    model = BestHitClassifier().fit(SEQUENCES[:40], labels)
    queries = [sequence[10:] for sequence in SEQUENCES[:40:3]]
    expected = labels[find_hits(queries, SEQUENCES[:40]).toarray().argmax(axis=1)]
    assert model.predict(queries).tolist() == expected.tolist()
    assert model.predict_proba(queries).sum(axis=1) == pytest.approx(1)


def test_best_hit_predicts_most_frequent_class_without_hit():
    model = BestHitClassifier().fit(SEQUENCES[:3], ["a", "b", "b"])
    assert model.predict(["XXXXA"]).tolist() == ["b"]
    assert model.predict_proba(["XXXXA"])[0] == pytest.approx([0.5, 0.5], abs=1e-5)


def test_best_hit_rejects_prediction_before_fit():
    with pytest.raises(NotFittedError):
        BestHitClassifier().predict(SEQUENCES)


@pytest.mark.parametrize(
    ("table", "X", "message"),
    [
        (None, [[0.5], [1.5]], "requires protein sequences in the first column"),
        (HitTable(SEQUENCES, FAMILIES), [[0.5], [1]], "before any scaling step"),
        (HitTable(SEQUENCES, FAMILIES), [[-1], [1]], "indices into table, got -1"),
        (None, SEQUENCES[:3], "3 sequences but 2 labels"),
        (None, "MKVLA", "got one string"),
    ],
)
def test_best_hit_rejects_invalid_input(table, X, message):
    with pytest.raises(HpoptError, match=message):
        BestHitClassifier(table).fit(X, ["a", "b"])
