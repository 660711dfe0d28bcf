import pytest

from hpopt import Integer, Real, Subset, maximize
from hpopt.space import Space
from hpopt.tuners import CostModel
from hpopt.tuners.auto import choose_format_1_tuner, choose_tuner
from support.tuning import SVM_SPACE

LISTS = {"a": range(10), "b": range(10)}
FIVE_RANGES = {name: Real(0, 1) for name in "abcde"}


@pytest.mark.parametrize(
    ("space", "budget", "is_shared", "expected"),
    [
        (LISTS, 100, False, "grid"),
        ({"a": range(100), "b": range(100)}, None, False, "grid"),
        (LISTS, 99, True, "gp"),
        ({"n": Integer(1, 30)}, 30, False, "zoom"),
        (SVM_SPACE, 200, False, "gp"),
        (SVM_SPACE, None, False, "gp"),
        (SVM_SPACE, 49, True, "gp"),
        (SVM_SPACE, 50, True, "zoom"),
        (SVM_SPACE, None, True, "zoom"),
        (SVM_SPACE | {"epsilon": Real(0, 1)}, 99, True, "gp"),
        (SVM_SPACE | {"epsilon": Real(0, 1)}, 100, True, "zoom"),
        (FIVE_RANGES, 1000, True, "gp"),
        (FIVE_RANGES, 1001, False, "pso"),
        (SVM_SPACE | {"s": Subset(9)}, 20, False, "ga"),
    ],
)
def test_choose_tuner_depends_on_space_budget_and_cost(space, budget, is_shared, expected):
    assert choose_tuner(Space(space), budget, CostModel(is_shared)).method == expected


@pytest.mark.parametrize(
    ("space", "budget", "expected"),
    [
        (LISTS, 100, "grid"),
        (LISTS, 99, "ga"),
        (SVM_SPACE | {"k": ["a", "b"]}, 20, "zoom"),
        ({name: Real(0, 1) for name in "abcd"}, 20, "zoom"),
        (FIVE_RANGES, 20, "pso"),
        (SVM_SPACE | {"s": Subset(9)}, 20, "ga"),
    ],
)
def test_choose_format_1_tuner_matches_released_choice(space, budget, expected):
    assert choose_format_1_tuner(Space(space), budget).method == expected


def test_auto_reports_chosen_method():
    assert maximize(lambda params: 0, SVM_SPACE, max_evals=8).method == "gp"
