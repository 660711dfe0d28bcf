"""A sweep that declines or raises falls back to the estimator, and only a defect is logged."""

import logging

import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from hpopt import SearchCV
from hpopt.sweeps.base import FastPathUnsupportedError
from hpopt.sweeps.svm import SVMSweep
from hpopt.testing import check_sweep

X, y = load_iris(return_X_y=True)
GRID = {"C": [0.1, 1, 10]}


def fit_and_get_paths():
    actual, reference = (cls(SVC(tol=1e-8), GRID).fit(X, y) for cls in (SearchCV, GridSearchCV))
    scores = actual.cv_results_["mean_test_score"]
    assert scores == pytest.approx(reference.cv_results_["mean_test_score"])
    return [trial.fit_path for trial in actual.history_.trials]


def make_sweep_raise(monkeypatch, error):
    def raise_error(*args):
        raise error

    SearchCV(SVC(), GRID).fit(X, y)  # loads the compiled code
    monkeypatch.setattr(SVMSweep, "fit", raise_error)


def test_unsupported_group_falls_back_silently(monkeypatch, caplog):
    make_sweep_raise(monkeypatch, FastPathUnsupportedError())
    assert fit_and_get_paths() == ["estimator"] * 3
    assert not caplog.records


def test_declined_candidate_falls_back_alone(monkeypatch):
    original_fit = SVMSweep.fit

    def decline_second(self, estimator_class, group, fold, methods):
        outputs = original_fit(self, estimator_class, group, fold, methods)
        pairs = zip(group, outputs, strict=True)
        return [FastPathUnsupportedError() if p["C"] == 1 else output for p, output in pairs]

    monkeypatch.setattr(SVMSweep, "fit", decline_second)
    assert fit_and_get_paths() == ["SVMSweep", "estimator", "SVMSweep"]


def test_sweep_defect_is_logged_once(monkeypatch, caplog, sweep_defect_handler):
    make_sweep_raise(monkeypatch, IndexError("defect"))
    monkeypatch.setattr(sweep_defect_handler, "level", logging.CRITICAL)
    assert fit_and_get_paths() == ["estimator"] * 3
    [record] = caplog.records
    assert "SVMSweep failed" in record.getMessage()
    assert "IndexError: defect" in record.getMessage()


def test_sweep_defect_fails_any_test(monkeypatch):
    make_sweep_raise(monkeypatch, IndexError("defect"))
    with pytest.raises(pytest.fail.Exception, match="Unexpected fallback"):
        fit_and_get_paths()


def test_check_sweep_detects_wrong_responses():
    class WrongSweep(SVMSweep):
        def fit(self, estimator_class, group, fold, methods):
            return super().fit(estimator_class, [p | {"C": 9} for p in group], fold, methods)

    check_sweep(SVMSweep(), SVC(tol=1e-8), GRID, atol=1e-4, datasets=["plain"])
    with pytest.raises(AssertionError, match="on the plain data"):
        check_sweep(WrongSweep(), SVC(tol=1e-8), GRID, atol=1e-4, datasets=["plain"])
