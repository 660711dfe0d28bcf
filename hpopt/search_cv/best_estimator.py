"""The methods and attributes that a fitted `SearchCV` delegates to `best_estimator_`."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hpopt.evaluation.scoring import DEFAULT_METRIC_NAME, make_scorers
from hpopt.search_cv.routing import is_routing_enabled


def _delegate_method(name: str) -> Any:
    def is_available(search: BestEstimatorMixin) -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    def call_method(self: BestEstimatorMixin, X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    call_method.__name__ = call_method.__qualname__ = name  # scorers read the name
    call_method.__doc__ = f"Call `{name}` on the best estimator."
    return available_if(is_available)(call_method)


def _delegate_attribute(name: str) -> property:
    return property(
        lambda self: getattr(self.best_estimator_, name), doc=f"The best estimator's `{name}`."
    )


class BestEstimatorMixin(CallbackSupportMixin, MetaEstimatorMixin, BaseEstimator):
    estimator: Any
    scoring: Any
    cv: Any
    refit: bool | str | Callable[[dict[str, Any]], int]
    best_estimator_: Any
    scorer_: Any

    predict = _delegate_method("predict")
    predict_proba = _delegate_method("predict_proba")
    predict_log_proba = _delegate_method("predict_log_proba")
    decision_function = _delegate_method("decision_function")
    score_samples = _delegate_method("score_samples")
    transform = _delegate_method("transform")
    inverse_transform = _delegate_method("inverse_transform")
    classes_ = _delegate_attribute("classes_")
    n_features_in_ = _delegate_attribute("n_features_in_")
    feature_names_in_ = _delegate_attribute("feature_names_in_")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator with the metric that selected it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
        **params
            Passed to the scorer.

        Returns
        -------
        float
        """
        self._require_refit("score")
        check_is_fitted(self, "best_estimator_")
        is_multimetric = isinstance(self.scorer_, dict)
        name = self.refit if is_multimetric else DEFAULT_METRIC_NAME
        if params and is_routing_enabled():
            params = process_routing(self, "score", **params)[f"scorer_{name}"]["score"]
        scorer = self.scorer_[name] if is_multimetric else self.scorer_
        value = scorer(self.best_estimator_, X, y, **params)
        return value[self.refit] if isinstance(value, dict) else value

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(f"{name} needs a refitted best estimator, but refit=False.")

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the estimator, the splitter and the scorers."""
        router = MetadataRouter(owner=self)
        router.add(
            estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        score_mapping = (
            MethodMapping().add(caller="score", callee="score").add(caller="fit", callee="score")
        )
        for name, scorer in make_scorers(self.estimator, self.scoring).items():
            router.add(method_mapping=score_mapping, **{f"scorer_{name}": scorer})
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.transformer_tags = inner.transformer_tags
        tags.input_tags = inner.input_tags
        tags.target_tags = inner.target_tags
        return tags
