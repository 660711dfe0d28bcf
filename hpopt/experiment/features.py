"""The parts of `features` that only an experiment can resolve: `each` and `alignment`."""

from collections.abc import Mapping
from typing import Any

from hpopt.automl.inputs import ALIGNMENT
from hpopt.errors import HpoptError
from hpopt.proteins.features import make_features, parse_feature_spec
from hpopt.utils.validation import check_parameter

DEFAULT_FEATURES = "ngram"


def list_compared_features(features: Any) -> list[Any]:
    """Return the sets in `{each: [...]}`, or an empty list for any other `features`."""
    if not (isinstance(features, Mapping) and "each" in features):
        return []
    sets = features["each"]
    is_valid = len(features) == 1 and isinstance(sets, list) and len(sets) > 0
    check_parameter("features", features, is_valid, "like {each: [ngram, physicochemical]}")
    return list(sets)


def split_features(features: Any) -> tuple[Any, bool]:
    """Return the descriptors in one set of `features`, if any, and whether it has `alignment`."""
    entries = parse_feature_spec(features)
    if all(name != ALIGNMENT for name, _ in entries):
        return features, False
    for name, options in entries:
        if name == ALIGNMENT and options is not None:
            raise HpoptError(f"{ALIGNMENT} has no options, got {options!r}.")
    descriptors = [{name: options} for name, options in entries if name != ALIGNMENT]
    return descriptors or None, True


def get_loaded_features(features: Any) -> Any:
    """Return the descriptors with which a data set is read: those of its first set."""
    first_set, *_ = list_compared_features(features) or [features]
    return split_features(first_set)[0] or DEFAULT_FEATURES


def check_features(features: Any) -> None:
    """Raise HpoptError for an unknown name or option, or for a set that is listed twice."""
    sets = list_compared_features(features) or [features]
    for feature_set in sets:
        descriptors, uses_alignment = split_features(feature_set)
        if descriptors or not uses_alignment:
            make_features(descriptors, other_names=[ALIGNMENT])
    names = list(map(format_features, sets))
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise HpoptError(f"{duplicates[0]} is listed twice.")


def format_features(features: Any) -> str:
    """Name one set of features, as in "ngram+alignment" or "ngram{'n': 2}"."""
    return "+".join(f"{name}{options or ''}" for name, options in parse_feature_spec(features))
