import pytest

from hpopt import HpoptError, Integer, minimize


def test_define_by_run_objective_error_gives_calling_convention():
    expected = r"(?s)suggest_int.*one dict of parameters.*call it with \{'n': \d+\}"
    with pytest.raises(HpoptError, match=expected):
        minimize(lambda trial: trial.suggest_int("n", 1, 99), {"n": Integer(1, 99)}, tuner="random")


def test_repeated_call_with_store_returns_result_without_evaluations(tmp_path, capsys):
    def compute_loss(params):
        print("called")
        return abs(params["n"] - 4)

    first = minimize(compute_loss, {"n": Integer(1, 99)}, max_evals=5, store=tmp_path)
    assert capsys.readouterr().out.count("called") == 5
    second = minimize(compute_loss, {"n": Integer(1, 99)}, max_evals=5, store=tmp_path)
    assert (capsys.readouterr().out, second.trials) == ("", first.trials)
