from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV

import hpopt
from hpopt import ELMClassifier, ELMRegressor, LMNetworkClassifier, VELMClassifier
from hpopt.solvers.panel_cholesky import PanelFactor
from hpopt.sweeps import elm, elm_member
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.cache import Cache
from hpopt.testing import check_sweep
from support.elm_problems import ACTIVATIONS, ELM_CLASSES, make_problem, predict_outputs

SWEEP = elm.ELMSweep()
PRUNED_SWEEP = elm.PrunedELMSweep()


def get_sweep(estimator_class):
    return PRUNED_SWEEP if estimator_class.__name__ in PRUNED_SWEEP.estimators else SWEEP


def make_fold(n_classes=3, **options):
    X, y = make_problem(110, n_classes)
    return Fold(X[:70], y[:70] * 2 + 5, X[70:], **options)


def make_candidates(estimator_class, widths, **params):
    sizes = (
        [{"n_estimators": n} for n in (3, 1)] if hasattr(estimator_class, "predict_proba") else [{}]
    )
    return [
        estimator_class(width, **{"random_state": 4} | params, **size).get_params()
        for width, size in product(widths, sizes)
    ]


def run_sweep(estimator_class, all_params, fold, method=None):
    method = method or (
        "predict_proba" if hasattr(estimator_class, "predict_proba") else "decision_function"
    )
    sweep = get_sweep(estimator_class)
    responses = {}
    for indices in sweep.group_candidates(all_params, len(fold.y_train)):
        group = [all_params[index] for index in indices]
        assert all(sweep.supports(estimator_class, params, method) for params in group)
        responses.update(
            zip(indices, sweep.fit(estimator_class, group, fold, [method]), strict=True)
        )
    return [responses[index].responses[method] for index in range(len(all_params))]


@pytest.mark.parametrize(("n_classes", "weighted"), [(2, False), (4, True)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("estimator_class", ELM_CLASSES)
def test_responses_match_separate_fits(estimator_class, activation, n_classes, weighted):
    fold = make_fold(n_classes, fit_params={"sample_weight": np.arange(70) % 5} if weighted else {})
    all_params = [
        params
        for alpha, class_weight in [(0, None), (0.1, None), (0.1, "balanced"), (1e-7, {5: 3})]
        for params in make_candidates(
            estimator_class,
            [100, 3, 13, 14, 70],
            activation=activation,
            alpha=alpha,
            class_weight=class_weight,
        )
    ]
    responses = (
        run_sweep(estimator_class, all_params, fold),
        run_sweep(estimator_class, all_params, fold, "predict"),
    )
    for params, response, class_indices in zip(all_params, *responses, strict=True):
        model = estimator_class(**params).fit(fold.X_train, fold.y_train, **fold.fit_params)
        assert_allclose(response, predict_outputs(model, fold.X_test), rtol=1e-6, atol=1e-6)
        assert_array_equal(fold.classes[class_indices], model.predict(fold.X_test))


@pytest.mark.parametrize("estimator_class", ELM_CLASSES)
def test_responses_are_independent_of_cache_and_earlier_jobs(estimator_class):
    warm_fold = make_fold()
    for earlier_params in [{}, {"alpha": 3}, {"random_state": 5}, {"activation": "gaussian"}]:
        for other_class, widths in product(ELM_CLASSES, [[20, 150], [20, 60]]):
            run_sweep(
                other_class, make_candidates(other_class, widths, **earlier_params), warm_fold
            )
    group = make_candidates(estimator_class, [20, 50])
    assert_array_equal(
        run_sweep(estimator_class, group, warm_fold),
        run_sweep(estimator_class, group, make_fold(cache=Cache(0))),
    )


@pytest.mark.parametrize(
    ("alpha", "owner", "function_name", "calls_per_member"),
    [(0.1, PanelFactor, "compute_next_panel", 2), (0, elm_member, "factorize_design", 1)],
)
def test_later_batches_reuse_the_factorization(
    monkeypatch, alpha, owner, function_name, calls_per_member
):
    calls = []
    function = getattr(owner, function_name)
    monkeypatch.setattr(owner, function_name, lambda *args: calls.append(args) or function(*args))
    fold = make_fold()
    for widths in [[10, 100, 120], [5, 77], [128]]:
        run_sweep(VELMClassifier, make_candidates(VELMClassifier, widths, alpha=alpha), fold)
    assert len(calls) == 3 * calls_per_member


def test_responses_are_identical_after_extending_a_narrower_layer():
    warm_fold = make_fold()
    run_sweep(ELMClassifier, make_candidates(ELMClassifier, [70]), warm_fold)
    group = make_candidates(ELMClassifier, [20, 100, 300])
    expected = run_sweep(ELMClassifier, group, make_fold())
    assert_array_equal(run_sweep(ELMClassifier, group, warm_fold), expected)


def test_fit_declines_all_zero_weights():
    fold = make_fold(fit_params={"sample_weight": np.zeros(70)})
    with pytest.raises(FastPathUnsupportedError, match="zero for every sample"):
        run_sweep(ELMClassifier, make_candidates(ELMClassifier, [5]), fold)


def test_supports_rejects_other_methods_classes_and_invalid_params():
    class Subclass(ELMClassifier):
        pass

    valid_params = ELMClassifier(random_state=0).get_params()
    assert SWEEP.supports(ELMClassifier, valid_params, "predict")
    assert not SWEEP.supports(ELMClassifier, valid_params, "predict_proba")
    assert not SWEEP.supports(Subclass, valid_params, "predict")
    assert not SWEEP.supports(LMNetworkClassifier, valid_params, "predict")
    for change in [{"n_hidden": 0}, {"alpha": "1"}, {"random_state": np.random.RandomState(0)}]:
        assert not SWEEP.supports(ELMClassifier, valid_params | change, "predict")


def test_fit_raises_when_cancelled():
    with pytest.raises(InterruptedError):
        run_sweep(
            ELMClassifier,
            make_candidates(ELMClassifier, [5]),
            make_fold(cancel_flag=np.ones(1, np.uint8)),
        )


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
@pytest.mark.parametrize("estimator_class", ELM_CLASSES)
def test_search_scores_match_grid_search_cv(estimator_class, scoring):
    X, y = make_problem(n_classes=2)
    arguments = estimator_class(random_state=0), {"n_hidden": [5, 20, 80]}
    search = hpopt.SearchCV(*arguments, tuner="grid", cv=3, scoring=scoring).fit(X, y)
    reference = GridSearchCV(*arguments, cv=3, scoring=scoring).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], reference.cv_results_["mean_test_score"])


def test_pruned_sweep_supports_only_pruned_models():
    params = ELMClassifier(random_state=0).get_params()
    assert PRUNED_SWEEP.supports(hpopt.OPELMClassifier, params, "predict")
    assert not PRUNED_SWEEP.supports(ELMClassifier, params, "predict")


def test_warm_up_compiles_at_most_once():
    PRUNED_SWEEP.warm_up(lambda: None)
    PRUNED_SWEEP.warm_up(lambda: pytest.fail("compiled twice"))


@pytest.mark.parametrize("estimator_class", [*ELM_CLASSES, ELMRegressor])
def test_sweep_passes_check_sweep(estimator_class):
    grid = {"n_hidden": [3, 64, 65, 140], "activation": ACTIVATIONS, "alpha": [1e-4, 0.1]}
    declined_counts = check_sweep(get_sweep(estimator_class), estimator_class(random_state=0), grid)
    assert not any(declined_counts.values())


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_regressor_search_scores_match_grid_search_cv(alpha, monkeypatch):
    X, y = make_friedman1(150, random_state=0)
    arguments = ELMRegressor(alpha=alpha, random_state=0), {"n_hidden": [5, 20, 70]}
    expected = GridSearchCV(*arguments, cv=3).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(ELMRegressor, "_fit_validated", None)  # only the sweep can succeed
    search = hpopt.SearchCV(*arguments, tuner="grid", cv=3, refit=False, n_jobs=1).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected)


def test_blockwise_factorization_of_large_folds_matches_panels(monkeypatch):
    group = make_candidates(ELMClassifier, [20, 150, 600])
    expected = run_sweep(ELMClassifier, group, make_fold())
    monkeypatch.setattr(elm_member, "MAX_CACHED_BYTES", 0)
    monkeypatch.setattr(elm_member, "PanelFactor", None)
    assert_allclose(run_sweep(ELMClassifier, group, make_fold()), expected, atol=1e-9)
