"""Route the keyword arguments of `SearchCV.fit` as `GridSearchCV` does."""

from typing import Any, NamedTuple

import sklearn
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from hpopt.evaluation.scoring import is_default_scorer, supports_sample_weight
from hpopt.trials import Params


class RoutedParams(NamedTuple):
    fit: Params
    split: Params
    score: dict[str, Params]
    """By scorer name."""


def is_routing_enabled() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


def route_params(search: Any, scorers: dict[str, Any], params: Params) -> RoutedParams:
    """Divide `params` between the estimator, the splitter and each scorer."""
    if is_routing_enabled():
        routed = process_routing(search, "fit", **params)
        score_params = {name: dict(routed[f"scorer_{name}"]["score"]) for name in scorers}
        return RoutedParams(dict(routed.estimator.fit), dict(routed.splitter.split), score_params)
    fit_params = {name: value for name, value in params.items() if name != "groups"}
    score_params = {}
    if (weights := params.get("sample_weight")) is not None:
        names = [name for name, scorer in scorers.items() if supports_sample_weight(scorer)]
        score_params = {name: {"sample_weight": weights} for name in names}
    return RoutedParams(fit_params, {"groups": params.get("groups")}, score_params)


def route_to_steps(
    pipeline: Pipeline, scorers: dict[str, Any], routed: RoutedParams
) -> RoutedParams | None:
    """Resolve a pipeline's metadata routing to `step__param` names, so that it can be split.

    Return None if a step's `transform` needs metadata, which only the pipeline itself passes.
    """
    names = [name for name, step in pipeline.steps if step not in (None, "passthrough")]
    by_step = process_routing(pipeline, "fit", **routed.fit)
    if any(by_step[name].get("transform") for name in names):
        return None
    fit_params = {
        f"{name}__{key}": value
        for name in names
        for method in ("fit", "fit_transform")
        for key, value in by_step[name].get(method, {}).items()
    }
    score_params = dict(routed.score)
    for scorer_name, scorer in scorers.items():
        if is_default_scorer(scorer) and score_params[scorer_name]:
            by_step = process_routing(pipeline, "score", **score_params[scorer_name])
            if any(by_step[name].get("transform") for name in names):
                return None
            score_params[scorer_name] = dict(by_step[names[-1]]["score"])
    return RoutedParams(fit_params, routed.split, score_params)
