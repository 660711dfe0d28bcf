"""An estimator as a sequence of steps, so that candidates can share its preprocessing."""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn.pipeline import Pipeline

from hpopt.sweeps.fitting import clone_with_params
from hpopt.trials import Params

_REPLACE_STEP_KEY = ""  # the key of a parameter that replaces its whole step


class PipelineSpec:
    """The steps of a plain `Pipeline`. Any other estimator is a single step.

    `names` are all the parameters and fit parameters in use. If one belongs to no step, or is an
    input that the pipeline transforms, the pipeline is a single step. `aliases` maps short
    parameter names to full ones, and `converters` to functions that convert their values.
    """

    def __init__(
        self,
        estimator: Any,
        names: Iterable[str],
        seed: int,
        aliases: dict[str, str] | None = None,
        converters: dict[str, Callable[[Any], Any]] | None = None,
    ) -> None:
        self._aliases = aliases or {}
        self._converters = converters or {}
        full_names = [self._aliases.get(name, name) for name in names]
        self.is_split = _can_split_pipeline(estimator, full_names)
        steps = estimator.steps if self.is_split else [("", estimator)]
        self.names: list[str] = [name for name, _ in steps]
        self._estimators = [step for _, step in steps]
        self._seed = seed
        self.final_step = self._estimators[-1]
        self._final_defaults = _get_step_params(self.final_step)

    def split_params(self, params: Params) -> list[Params]:
        """Return each step's parameters, without the step's prefix."""
        if names := self._converters.keys() & params.keys():
            params = params | {name: self._converters[name](params[name]) for name in names}
        if not self.is_split:
            return [params]
        params_by_step: dict[str, Params] = {name: {} for name in self.names}
        for name, value in params.items():
            step_name, _, param_name = self._aliases.get(name, name).partition("__")
            params_by_step[step_name][param_name] = value
        return list(params_by_step.values())

    def build_step(self, index: int, step_params: Params) -> Any:
        """Return an unfitted step, or None for one that passes its input through."""
        step = step_params.get(_REPLACE_STEP_KEY, self._estimators[index])
        if _is_passthrough(step):
            return None
        params = {name: value for name, value in step_params.items() if name != _REPLACE_STEP_KEY}
        is_final = index in (-1, len(self.names) - 1)
        prefix = "" if is_final else f"{self.names[index]}__"
        return clone_with_params(step, params, self._seed, prefix)

    def resolve_final_step(self, step_params: Params) -> tuple[Any, Params | None]:
        """Return the final step and the parameters that `build_step` would give it.

        The parameters are None if any is nested or unknown.
        """
        step, defaults = self.final_step, self._final_defaults
        if _REPLACE_STEP_KEY in step_params:
            step_params = dict(step_params)
            step = step_params.pop(_REPLACE_STEP_KEY)
            defaults = _get_step_params(step)
        if not step_params.keys() <= defaults.keys():
            return step, None
        params = defaults | step_params
        if params.get("random_state", 0) is None:
            params["random_state"] = self._seed
        return step, params


def _can_split_pipeline(estimator: Any, names: list[str]) -> bool:
    return (
        type(estimator) is Pipeline
        and {name.partition("__")[0] for name in names} <= estimator.named_steps.keys()
        and not {name.partition("__")[2] for name in names} & set(estimator.transform_input or ())
        and len(estimator.named_steps) == len(estimator.steps)
        and not _is_passthrough(estimator.steps[-1][1])
    )


def _get_step_params(step: Any) -> Params:
    return {} if _is_passthrough(step) else step.get_params(deep=False)


def _is_passthrough(step: Any) -> bool:
    return step is None or isinstance(step, str)
