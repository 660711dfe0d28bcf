"""Construction of the record that describes a run before its searches."""

import platform
import sys
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hpopt.experiment.dataset_runner import UNTUNED, DatasetRunner
from hpopt.experiment.estimators import get_package_name
from hpopt.experiment.loading import ExperimentPlan
from hpopt.experiment.tuners import TunerPlan
from hpopt.search.budget import resolve_max_evals
from hpopt.store.records import RunRecord, Variant
from hpopt.utils.json_conversion import to_json_value

_REQUIRED_LIBRARIES = ("hpopt", "numpy", "scipy", "scikit-learn", "numba", "deap", "pyswarms")
_LAZY_LIBRARIES = ("optuna", "pyopal", "torch", "distributed")


def build_run_record(
    name: str,
    plan: ExperimentPlan,
    runners: list[DatasetRunner],
    search_count: int,
    run_directory: Path,
) -> RunRecord:
    tuners = []
    spec_text = plan.to_yaml(run_directory)
    for tuner in plan.tuners if any(model.is_searched for model in plan.models) else []:
        derived = _resolve_derived_options(tuner, plan, runners[0])
        tuners.append(replace(tuner.variant, settings=tuner.variant.settings | derived))
        # In a comment, because these values must follow the budget when the run is extended.
        if derived:
            options = ", ".join(f"{key}={value}" for key, value in derived.items())
            line = f"{tuner.variant.name} derives from the space and the budget: {options}"
            spec_text += f"# {' '.join(filter(str.isprintable, line.split()))}\n"
    if not all(model.is_searched for model in plan.models):
        tuners.append(Variant(UNTUNED))
    return RunRecord(
        name=name,
        spec=spec_text,
        scoring=plan.scoring,
        versions=collect_versions(plan),
        planned_search_count=search_count,
        models=[model.describe_variant(runners[0].data.dataset) for model in plan.models],
        tuners=tuners,
        data=[runner.build_data_record() for runner in runners],
        splits=[split.record for runner in runners for split in runner.splits],
        task=plan.task.name,
        reference=plan.spec.reference,
        inner_fold_count=plan.spec.validation.folds,
        seed=plan.spec.seed,
    )


def _resolve_derived_options(
    tuner: TunerPlan, plan: ExperimentPlan, runner: DatasetRunner
) -> dict[str, Any]:
    """Return the effective value of each option that is None: by model, if they differ."""
    values_by_option: dict[str, dict[str, Any]] = defaultdict(dict)
    for model in plan.models:
        if model.is_searched:
            space = model.build_space(runner.data.dataset)
            bound_tuner = runner.bind_tuner(model, tuner.tuner)
            max_evals = resolve_max_evals(space, bound_tuner, runner.budget)
            for option, value in bound_tuner.resolve_options(space, max_evals).items():
                if tuner.variant.settings.get(option) is None:
                    values_by_option[option][model.variant.name] = to_json_value(value)
    resolved = {}
    for option, values in values_by_option.items():
        first, *others = values.values()
        resolved[option] = first if all(value == first for value in others) else values
    return resolved


def collect_versions(plan: ExperimentPlan) -> dict[str, str]:
    """Return the versions of Python, the libraries imported so far, and plug-in packages."""
    names = [*_REQUIRED_LIBRARIES, *(name for name in _LAZY_LIBRARIES if name in sys.modules)]
    versions = {"python": platform.python_version()} | {name: version(name) for name in names}
    instances = [model.estimator for model in plan.models] + [tuner.tuner for tuner in plan.tuners]
    # A distribution's name may differ from its package's, as for xgboost-cpu.
    for package in sorted(set(map(get_package_name, instances)) - {"hpopt", "sklearn"}):
        if package_version := getattr(sys.modules[package], "__version__", None):
            versions[package] = str(package_version)
    return versions
