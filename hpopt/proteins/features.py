"""Construction of sequence descriptors from their names and options."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn.pipeline import FeatureUnion

from hpopt.errors import HpoptError
from hpopt.utils.text import format_suggestion
lazy from hpopt.proteins.composition import Composition
lazy from hpopt.proteins.esm import ESM2
lazy from hpopt.proteins.ngram import ALPHABETS, NGram
lazy from hpopt.proteins.physicochemical import Physicochemical

# The lambdas defer each lazy import until its descriptor is selected.
DESCRIPTORS = {
    "ngram": lambda: NGram(),
    "physicochemical": lambda: Physicochemical(),
    "composition": lambda: Composition(),
    "esm2": lambda: ESM2(),
}


def make_features(spec: Any, other_names: Sequence[str] = ()) -> Any:
    """Build a stateless transformer from sequences to a float64 array.

    Parameters
    ----------
    spec : str, dict or list
        A descriptor's name, ``{name: options}``, or a list of those.
    other_names : sequence of str
        Further names that the caller accepts, to suggest for an unknown one.

    Returns
    -------
    transformer
        The descriptor, or a FeatureUnion that concatenates the columns of several.

    Examples
    --------
    >>> make_features(["ngram", "physicochemical"]).transform(["MKVLA"]).shape
    (1, 251)
    """
    entries = parse_feature_spec(spec)
    for name, _ in entries:
        if not isinstance(name, str) or name not in DESCRIPTORS:
            advice = format_suggestion(str(name), [*DESCRIPTORS, *other_names])
            if name in ("alignment", "each"):
                advice = f"Only `hpopt tune` and experiments accept {name}."
            raise HpoptError(f"Unknown features {name!r}. {advice}")
    steps = [(name, _make_descriptor(name, options)) for name, options in entries]
    if not steps:
        raise HpoptError(f"features is empty. Choose from: {', '.join(DESCRIPTORS)}.")
    if len(steps) == 1:
        return steps[0][1]
    if len(dict(steps)) == len(steps):
        return FeatureUnion(steps, verbose_feature_names_out=False)
    # A repeated descriptor can repeat column names, so they are prefixed with the step's name.
    return FeatureUnion([(f"{name}_{i}", step) for i, (name, step) in enumerate(steps, start=1)])


def describe_feature(name: str) -> str:
    """Spell out an n-gram column's name, such as `a1_V` or `e2_DE`. Other names are unchanged."""
    match = re.fullmatch(r"(?:ngram_\d+__)?(?:a\d_([A-Y]+)|e\d_([A-F]+))", name)
    if match is None:
        return name
    if match[1]:
        return f"frequency of {match[1]}"
    return "frequency of " + "".join(f"[{ALPHABETS['exchange'][group]}]" for group in match[2])


def pin_features(spec: Any) -> Any:
    """Return `spec` with the options that make a saved model refuse changed ESM-2 weights."""
    return _update_esm_options(
        spec, lambda options: options | _make_descriptor("esm2", options).get_pinned_params()
    )


def restore_released_features(spec: Any) -> Any:
    """Return a `spec` that release 0.1.0 stored, with that release's default for `layers`."""
    return _update_esm_options(spec, lambda options: {"layers": "last"} | options)


def _update_esm_options(spec: Any, update: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    entries = parse_feature_spec(spec)
    if all(name != "esm2" for name, _ in entries):
        return spec
    return [
        {name: update(dict(options or {})) if name == "esm2" else options}
        for name, options in entries
    ]


def parse_feature_spec(spec: Any) -> list[tuple[Any, Any]]:
    """List the (name, options) pairs of a feature specification."""
    return [
        pair
        for item in (spec if isinstance(spec, list | tuple) else [spec])
        for pair in (item.items() if isinstance(item, Mapping) else [(item, None)])
    ]


def _make_descriptor(name: Any, options: Any) -> Any:
    descriptor = DESCRIPTORS[name]()
    if options is None:
        return descriptor
    valid_options = descriptor.get_params()
    if not isinstance(options, Mapping):
        raise HpoptError(
            f"The options of {name} must be a mapping of {', '.join(valid_options)}, "
            f"got {options!r}."
        )
    for option in options:
        if option not in valid_options:
            suggestion = format_suggestion(str(option), valid_options)
            raise HpoptError(f"{name} has no option {option!r}. {suggestion}")
    return descriptor.set_params(**options)
