import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from hpopt import VELMClassifier, VOPELMClassifier
from hpopt.models.voting import VoteAccumulator
from support.elm_problems import make_problem


@pytest.mark.parametrize("ensemble_class", [VELMClassifier, VOPELMClassifier])
def test_predict_takes_majority_and_breaks_ties_by_summed_output(ensemble_class):
    X, y = make_problem(300, n_classes=4)
    model = ensemble_class(6, n_estimators=4, random_state=0).fit(X, y)
    members = [clone(member).fit(X, y) for member in model.estimators_]
    votes = sum(np.eye(4)[member.predict(X)] for member in members)
    summed_outputs = sum(member.decision_function(X) for member in members)
    expected = np.lexsort((summed_outputs, votes))[:, -1]
    assert (expected != votes.argmax(axis=1)).any(), "no tie to break"
    assert (expected != summed_outputs.argmax(axis=1)).any(), "the vote never matters"
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), expected)


@pytest.mark.parametrize("magnitude", [1e-9, 1.0, 1e9])
def test_vote_accumulator_breaks_ties_at_any_magnitude(magnitude):
    accumulator = VoteAccumulator()
    accumulator.add_outputs(magnitude * np.array([[-2.0, -4.0, -9.0]]))
    accumulator.add_outputs(magnitude * np.array([[-9.0, -2.0, -9.0]]))
    assert accumulator.compute_vote_fractions().argmax() == 1
