import sys
from pathlib import Path

import pytest

from hpopt.experiment import fingerprint, spec
from support.experiments import SMALL_EXPERIMENT, SMALL_SETTINGS, read_trials, run_yaml

pytestmark = pytest.mark.usefixtures("working_directory")

PLUGIN_SOURCE = """
import hpopt
from sklearn.naive_bayes import GaussianNB

class MyTuner(hpopt.Tuner):
    def ask(self):
        return self.rng.random((2, self.space.width)) * 1.0

class MyModel(GaussianNB):
    def predict(self, X):
        return super().predict(X + 0.0)
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("evaluations: 6", "evaluations: 5", "budget.evaluations: stored 6, current 5"),
        ("folds: 2", "folds: 3", "validation.folds: stored 2, current 3"),
        ("svm", "{svm: {C: [1, 2]}}", "models.svm.C"),
        ("budget", "scoring: f1\nbudget", 'scoring: stored "accuracy", current "f1"'),
    ],
)
def test_run_rejects_changed_configuration(old, new, expected):
    run_yaml(SMALL_EXPERIMENT)
    trials = read_trials()
    assert expected in run_yaml(SMALL_EXPERIMENT.replace(old, new)).stderr
    assert read_trials() == trials


def test_run_rejects_changed_data():
    run_yaml(SMALL_EXPERIMENT)
    trials = read_trials()
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("yes", "no", 1))
    assert "data.rows: the contents changed" in run_yaml(SMALL_EXPERIMENT).stderr
    assert read_trials() == trials


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("* 1.0", "* 0.5", "tuners.plugin.MyTuner: the code of MyTuner.ask changed"),
        ("+ 0.0", "+ 0.5", "models.plugin.MyModel: the code of MyModel.predict changed"),
        ("class MyModel", "# a comment\nclass MyModel", "already finished"),
    ],
)
def test_run_compares_plugin_code(old, new, expected, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = SMALL_SETTINGS + "tuners: plugin.MyTuner\nmodels: [svm, plugin.MyModel: {tune: false}]"
    for source in (PLUGIN_SOURCE, PLUGIN_SOURCE.replace(old, new)):
        Path("plugin.py").write_text(source)
        result = run_yaml(text)
        del sys.modules["plugin"]
    assert expected in result.stderr


def test_new_key_with_default_does_not_reject_stored_run(monkeypatch):
    class ExtendedSpec(spec.ExperimentSpec):
        new_key: str = "default"

    run_yaml(SMALL_EXPERIMENT)
    monkeypatch.setattr("hpopt.experiment.loading.ExperimentSpec", ExtendedSpec)
    assert "already finished" in run_yaml(SMALL_EXPERIMENT).stderr


def test_fingerprint_lists_every_budget_and_validation_key():
    assert set(fingerprint._BUDGET_KEYS) == spec.BudgetSpec.model_fields.keys()
    assert set(fingerprint._VALIDATION_KEYS) == spec.ValidationSpec.model_fields.keys()
