import pytest

from hpopt import (
    GeneticAlgorithm,
    HpoptError,
)
from hpopt.tuners import make_tuner, resolve_tuner_class
from hpopt.utils.validation import InvalidParameterError


def test_make_tuner_resolves_import_path_and_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plugin_tuner.py").write_text("import hpopt\nclass Plugin(hpopt.Grid): pass\n")
    metadata = tmp_path / "plugin_tuner-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugin-tuner\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[hpopt.tuners]\nplugin = plugin_tuner:Plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert resolve_tuner_class("plugin") is resolve_tuner_class("plugin_tuner.Plugin")
    assert make_tuner("plugin", step=3).step == 3


@pytest.mark.parametrize(
    ("tuner", "options", "message"),
    [
        ("gird", {}, "Did you mean 'grid'"),
        ("ga", {"populaton": 20}, "Did you mean 'population'"),
        ("random", {"seed": 1}, "no option 'seed'"),
        ("ga", {"population": 1}, "from 2"),
        ("ga", {"population": "20"}, "an integer"),
        ("ga", {"roulette": "rwa"}, "Did you mean 'raw'"),
        ("pso", {"inertia": [1, 2, 3]}, "one number or two"),
        ("grid", {"step": 0}, "step"),
        ("absent.module.Tuner", {}, "could not be imported"),
        ("pathlib.Path", {}, "not a subclass"),
        ("hpopt.Tuner", {}, "must define ask"),
        (3, {}, "a name or"),
        (GeneticAlgorithm(), {"population": 9}, "constructor"),
    ],
)
def test_make_tuner_rejects_invalid_arguments(tuner, options, message):
    with pytest.raises(HpoptError, match=message):
        make_tuner(tuner, **options)


@pytest.mark.parametrize(
    ("tuner", "options", "expected"),
    [
        ("ga", {"bits": 8, "population": 1}, "population"),
        ("ga", {"bits": 8, "populaton": 9}, "populaton"),
        ("ga-pso", {"particles": 0}, "particles"),
        ("gird", {"step": 1}, "tuner"),
    ],
)
def test_make_tuner_error_identifies_parameter(tuner, options, expected):
    with pytest.raises(InvalidParameterError) as error:
        make_tuner(tuner, **options)
    assert error.value.parameter == expected
