"""Convert the arguments of `SearchCV.fit` to a `Problem`, with `GridSearchCV`'s semantics."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable

from hpopt.errors import HpoptError
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.scoring import make_scorers
from hpopt.evaluation.steps import PipelineSpec
from hpopt.search_cv.routing import RoutedParams, is_routing_enabled, route_params, route_to_steps
from hpopt.space import Space
from hpopt.splitting.folds import make_stratified_folds
from hpopt.trials import Params
from hpopt.utils.text import format_suggestion
from hpopt.utils.validation import InvalidParameterError


def make_problem(
    search: Any, space: Space, X: Any, y: Any, params: Params, seed: int
) -> tuple[Problem, RoutedParams]:
    """Return the problem, and `params` as routed for the whole estimator."""
    X, y = indexable(X, y)
    estimator = clone(search.estimator)
    scorers = make_scorers(estimator, search.scoring)
    routed = route_params(search, scorers, params)
    tags = get_tags(estimator)
    if y is None and tags.target_tags.required:
        raise HpoptError("This estimator requires y to be passed, but the target y is None.")
    is_pairwise = tags.input_tags.pairwise
    if is_pairwise and (len(shape := np.shape(X)) != 2 or shape[0] != shape[1]):
        raise HpoptError(f"X should be a square kernel matrix, got shape {shape}.")
    steps, step_routed = _split_estimator(estimator, space, scorers, routed, seed)
    if not steps.is_split and isinstance(estimator, Pipeline):
        _check_step_prefixes(estimator, space.names)
    raise_errors = isinstance(search.error_score, str)
    problem = Problem(
        steps,
        X,
        y,
        _make_folds(search.cv, is_classifier(estimator), X, y, routed.split),
        scorers,
        step_routed.fit,
        step_routed.score,
        is_pairwise=is_pairwise,
        return_train_score=search.return_train_score,
        raise_errors=raise_errors,
        error_score=np.nan if raise_errors else search.error_score,
        groups=routed.split.get("groups"),
        objective_metric=search.refit if isinstance(search.refit, str) else None,
    )
    return problem, routed


def _check_step_prefixes(pipeline: Pipeline, names: list[str]) -> None:
    """Raise InvalidParameterError for a parameter name that lacks the prefix of its step."""
    valid_names = pipeline.get_params()
    for name in [] if "steps" in names else names:
        if name.partition("__")[0] not in valid_names:
            full_names = [full for full in valid_names if full.endswith(f"__{name}")]
            raise InvalidParameterError(
                f"Invalid parameter {name!r}: a Pipeline's parameters are named step__parameter. "
                + format_suggestion(full_names[-1] if full_names else name, list(valid_names)),
                name,
            )


def _split_estimator(
    estimator: Any, space: Space, scorers: dict[str, Any], routed: RoutedParams, seed: int
) -> tuple[PipelineSpec, RoutedParams]:
    has_metadata = bool(routed.fit) or any(routed.score.values())
    if not (is_routing_enabled() and has_metadata):
        return PipelineSpec(estimator, [*space.names, *routed.fit], seed), routed
    # A parameter without a step prefix replaces a step, and so may change the routing.
    has_fixed_steps = all("__" in name for name in space.names)
    can_split = has_fixed_steps and PipelineSpec(estimator, space.names, seed).is_split
    if can_split and (step_routed := route_to_steps(estimator, scorers, routed)):
        steps = PipelineSpec(estimator, [*space.names, *step_routed.fit], seed)
        if steps.is_split:
            return steps, step_routed
    return PipelineSpec(estimator, ["steps"], seed), routed  # no step owns it, so no split


def _make_folds(cv: Any, is_classification: bool, X: Any, y: Any, params: Params) -> list[Any]:
    splitter = check_cv(cv, y, classifier=is_classification)
    groups = params.get("groups")
    # GridSearchCV would ignore `groups` here, and put one group on both sides of a fold.
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        y, groups = indexable(y, groups)
        if isinstance(splitter, StratifiedKFold):
            return make_stratified_folds(np.ravel(y), np.asarray(groups), splitter.n_splits, seed=0)
        splitter = GroupKFold(splitter.n_splits)
    splits = splitter.split(X, y, **params)
    folds = [(_to_indices(train), _to_indices(test)) for train, test in splits]
    if not folds:
        raise HpoptError("cv gave no folds. A generator can be used only once: pass a list.")
    return folds


def _to_indices(selection: Any) -> np.ndarray:
    selection = np.asarray(selection)
    return np.flatnonzero(selection) if selection.dtype == bool else selection
