import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import hpopt
from hpopt.space import Space
from hpopt.store.fingerprint import compute_fingerprint
from hpopt.store.fingerprint_comparison import list_differences
from hpopt.tuners import make_tuner
from hpopt.tuners.registry import BUILT_IN

SCRIPT = """
import functools
from dataclasses import dataclass
import numpy as np
import hpopt
from sklearn.metrics import make_scorer
from sklearn.svm import SVC

THRESHOLD = 0.5
calls = []

@functools.cache
def get_weight():
    return 2.0

def my_scorer(y, predicted, power=1):
    calls.append(1)
    if y is None or y[0] in {"a", "b", "c"}:
        pass
    return np.add(y, predicted) * get_weight() > THRESHOLD

def make_penalty(size):
    return lambda score: score - size

class MyModel(SVC):
    margin = 3
    def predict(self, X):
        return super().predict(X)[::1]
    @property
    def offset(self):
        return 10
    @staticmethod
    def get_scale():
        return 20

@dataclass
class MyTuner(hpopt.Tuner):
    size: int = 4
    def ask(self):
        return self.rng.random((self.size, 7))

value = [make_scorer(my_scorer), make_penalty(0.25), MyModel(C=8), MyTuner()]
"""


def run_script(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace


def compare_values(old, new):
    stored, current = ({"x": compute_fingerprint(value)} for value in (old, new))
    return list_differences(stored, current, {}, ())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("> THRESHOLD", ">= THRESHOLD", "x: the code of my_scorer changed"),
        ("power=1", "power=2", "x: a default argument of my_scorer changed"),
        ("0.5", "0.6", "x: the value of THRESHOLD changed"),
        ("2.0", "3.0", "x: the code of get_weight changed"),
        ("score - size", "score + size", "x: the code of make_penalty.<lambda> changed"),
        ("0.25", "0.75", "x: the value of size changed"),
        ("[::1]", "[::-1]", "x: the code of MyModel.predict changed"),
        ("margin = 3", "margin = 4", "x: the definition of MyModel changed"),
        ("return 10", "return 11", "x: the code of MyModel.offset changed"),
        ("return 20", "return 21", "x: the code of MyModel.get_scale changed"),
        ("size, 7", "size, 8", "x: the code of MyTuner.ask changed"),
        ("C=8", "C=9", "x.2.C: stored 8, current 9"),
        ("MyTuner()", "MyTuner(5)", "x.3.size: stored not set, current 5"),
    ],
)
def test_fingerprint_names_changed_user_code(old, new, expected):
    values = [run_script(source)["value"] for source in (SCRIPT, SCRIPT.replace(old, new))]
    assert compare_values(*values) == [expected]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import functools", "# A comment\n\n\nimport functools"),
        ("    calls.append(1)", '    """A docstring."""\n    calls.append(1)'),
        ("np.add(y, predicted)", "np.add(\n y,\n predicted,\n)"),
        (":\n        pass", ": pass"),
        ("calls = []", "calls = [1, 1]"),
        ("calls = []", "calls = []\nunused = 1"),
        ("C=8", "C=8, kernel='rbf'"),
    ],
)
def test_fingerprint_ignores_irrelevant_edits(old, new):
    assert old in SCRIPT
    values = [run_script(source)["value"] for source in (SCRIPT, SCRIPT.replace(old, new))]
    assert compare_values(*values) == []


def test_fingerprint_is_equal_across_processes():
    source = (
        SCRIPT + "from hpopt.store.fingerprint import compute_fingerprint as f\nprint(f(value))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", source], env=environment, text=True)
    assert output.strip() == str(compute_fingerprint(run_script(SCRIPT)["value"]))


@pytest.mark.parametrize(
    "source",
    [
        "import user_helpers\ndef value(): return user_helpers.compute()",
        "def value():\n from user_helpers import compute\n return compute()",
    ],
)
def test_fingerprint_follows_user_modules(source, tmp_path, monkeypatch):
    fingerprints = []
    for result in (1, 2):
        directory = tmp_path / str(result)
        directory.mkdir()
        (directory / "user_helpers.py").write_text(f"def compute(): return {result}")
        monkeypatch.syspath_prepend(directory)
        fingerprints.append({"x": compute_fingerprint(run_script(source)["value"])})
        del sys.modules["user_helpers"]
    assert list_differences(*fingerprints, {}, ()) == ["x: the code of compute changed"]


def test_fingerprint_ignores_library_patch_release(monkeypatch):
    expected = compute_fingerprint(make_pipeline(MinMaxScaler(), SVC(C=2)))

    def initialize(self, *, feature_range=(0, 1), copy=True, clip=False, new_option="auto"):
        vars(self).update(feature_range=feature_range, copy=copy, clip=clip, new_option=new_option)

    monkeypatch.setattr(MinMaxScaler, "__init__", initialize)
    monkeypatch.setattr(MinMaxScaler, "__module__", "sklearn.preprocessing._moved")
    monkeypatch.setattr(sklearn.base, "__version__", "99.0.1")
    assert compute_fingerprint(make_pipeline(MinMaxScaler(), SVC(C=2))) == expected


def test_fingerprint_ignores_renamed_built_in_tuner(monkeypatch):
    expected = compute_fingerprint(make_tuner("ga", population=5))
    renamed = type("Renamed", (hpopt.GeneticAlgorithm,), {"__module__": "hpopt.moved"})
    monkeypatch.setitem(BUILT_IN, "ga", "hpopt.moved.Renamed")
    assert compute_fingerprint(renamed(population=5)) == expected


MATRIX = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "make_value",
    [
        lambda x: MATRIX * x,
        lambda x: MATRIX.reshape(x, -1),
        lambda x: np.array(["a", x], dtype=object),
        lambda x: pd.DataFrame({"a": ["u", "v"], "b": [0, x]}),
        lambda x: pd.DataFrame({f"a{x}": [0]}),
        lambda x: pd.Series([0, x], dtype="category"),
        lambda x: sparse.csr_array(MATRIX * x),
        lambda x: {"a": [{x}]},
        lambda x: [*range(100), x],
        lambda x: stats.loguniform(x, 10),
        lambda x: Space({"C": hpopt.Log2(x, 5)}),
        lambda x: Space({"C": stats.uniform(x, 5)}),
        lambda x: Space({"model": [SVC(), SVC(C=x + 1)]}),
        lambda x: make_scorer(f1_score, pos_label=x),
        lambda x: hpopt.GeneticAlgorithm(population=x + 4),
        lambda x: hpopt.ELMClassifier(n_hidden=x),
        lambda x: MinMaxScaler().fit(MATRIX * x).transform,
        lambda x: SVC(random_state=np.random.RandomState(x)),
        lambda x: [threading.Lock(), x],
    ],
)
def test_fingerprint_depends_on_contents_only(make_value):
    assert compare_values(make_value(1), make_value(1)) == []
    (difference, *_) = compare_values(make_value(1), make_value(2))
    assert "sha256" not in difference


def test_fingerprint_ignores_memory_layout():
    assert compare_values(MATRIX, np.asfortranarray(MATRIX)) == []
    assert compare_values(sparse.csr_array(MATRIX), sparse.coo_array(MATRIX)) == []


def test_fingerprint_accepts_circular_references():
    cycle = [1]
    cycle.append(cycle)
    assert compare_values(cycle, [1, 2]) == ["x.1: stored circular reference, current 2"]
