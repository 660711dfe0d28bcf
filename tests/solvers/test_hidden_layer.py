import pytest
from numpy.testing import assert_allclose

from hpopt import ELMClassifier
from support.elm_problems import ACTIVATIONS, make_problem


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_narrow_layer_is_prefix_of_wide_layer(activation):
    X, y = make_problem()
    narrow, wide = (
        ELMClassifier(width, activation=activation, random_state=0).fit(X, y).hidden_outputs(X)
        for width in (7, 300)
    )
    assert_allclose(wide[:, :7], narrow, atol=1e-13)


def test_gaussian_nodes_are_centered_on_distinct_samples():
    X, y = make_problem()
    H = ELMClassifier(90, activation="gaussian", random_state=0).fit(X, y).hidden_outputs(X)
    assert_allclose(H.max(axis=0), 1)
    assert len(set(H.argmax(axis=0))) == 90
