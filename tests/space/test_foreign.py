import re

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from hpopt import HpoptError
from hpopt.space import Space


@pytest.mark.parametrize(
    ("distribution", "equivalent"),
    [
        (FloatDistribution(0, 1), "hpopt.Real(0.0, 1.0)"),
        (FloatDistribution(0.001, 1, log=True), "hpopt.Real(0.001, 1.0, log=True)"),
        (FloatDistribution(0, 1, step=0.25), "numpy.linspace(0.0, 1.0, 5)"),
        (IntDistribution(1, 9), "hpopt.Integer(1, 9)"),
        (IntDistribution(1, 9, log=True), "hpopt.Integer(1, 9, log=True)"),
        (IntDistribution(1, 9, step=2), "range(1, 10, 2)"),
        (CategoricalDistribution(["a", None]), "['a', None]"),
    ],
)
def test_space_rejects_optuna_distribution_with_equivalent(distribution, equivalent):
    with pytest.raises(HpoptError, match=f"'x': optuna's .* Use {re.escape(equivalent)}"):
        Space({"x": distribution})
