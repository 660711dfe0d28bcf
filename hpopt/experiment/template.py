"""The experiment file that `hpopt init` writes."""

import textwrap
from typing import Any

from hpopt.data import Dataset
from hpopt.experiment.yaml_loader import to_yaml
from hpopt.models.catalog import get_models
from hpopt.tasks import TASKS

_BODY = """
models:                   # a built-in name, such as elm or random-forest, or an import path
  svm:                    # log2 is a range of exponents, a list is a choice, and one value is fixed
{space}  # elm:                  # a built-in model without a space gets its default space

tuners: [auto]            # to compare several: [grid, ga, pso, random]
# budget: {{evaluations: 200, seconds: 600}}
# select_features: true

scoring: {scoring:<17}# any scikit-learn scorer, such as {other_scorer}
seed: 0
validation:
  folds: 5                # for each candidate's tuning score
  repeats: 1
"""
_OUTER_FOLDS = "  outer_folds: 5          # around the whole search, for the held-out score\n"
_IDENTITY = "  identity: 0.4           # proteins with this sequence identity share a fold\n"


def render_template(data_section: dict[str, Any], dataset: Dataset) -> str:
    notes = "".join(char if char.isprintable() else " " for char in " ".join(dataset.notes))
    parts = [f"# {line}\n" for line in textwrap.wrap(notes, 96)]
    task = TASKS[dataset.task]
    body = _BODY.format(
        space=textwrap.indent(_format_space(get_models(task.name)["svm"].space), "    "),
        scoring=task.default_scoring,
        other_scorer=task.alternative_scoring,
    )
    parts += [to_yaml({"data": data_section}), body]
    if dataset.test is None:
        parts.append(_OUTER_FOLDS)
    if dataset.sequences is not None:
        parts.append(_IDENTITY)
    return "".join(parts)


def _format_space(space: dict[str, Any]) -> str:
    """Format one parameter per line."""
    lines = (to_yaml({name: value}, flow_style=True).strip()[1:-1] for name, value in space.items())
    return "".join(f"{line}\n" for line in lines)
