"""The keys that model and tuner entries share: `use` and `each`."""

import itertools
import math
from typing import Any

from hpopt.experiment.errors import ConfigError, KeyPath
from hpopt.store.records import Variant

MAX_VARIANTS = 1000


def parse_entry(entry: Any, key_path: KeyPath) -> dict[str, Any]:
    """Return a copy of a model's or tuner's entry, as a mapping."""
    if not isinstance(entry, dict | None):
        raise ConfigError(key_path, f"expected `key: value` entries, got {entry!r}.")
    entry = dict(entry or {})
    if not isinstance(use := entry.get("use", ""), str):
        raise ConfigError((*key_path, "use"), f"use must be a name or import path, got {use!r}.")
    return entry


def expand_variants(name: str, each: Any, key_path: KeyPath) -> list[Variant]:
    """Create one variant per combination of the values in `each`, or one if `each` is None."""
    if each is None:
        return [Variant(name)]
    key_path = (*key_path, "each")
    value_lists = list(each.values()) if isinstance(each, dict) else []
    if not value_lists or not all(isinstance(values, list) and values for values in value_lists):
        raise ConfigError(
            key_path,
            f"each must map names to lists, as in `each: {{population: [20, 40]}}`, got {each!r}.",
        )
    if (count := math.prod(map(len, value_lists))) > MAX_VARIANTS:
        raise ConfigError(
            key_path, f"each gives {count:,} variants; the limit is {MAX_VARIANTS:,}."
        )
    variants: dict[str, Variant] = {}
    for values in itertools.product(*value_lists):
        params = dict(zip(each, values, strict=True))
        suffix = ", ".join(f"{key}={value}" for key, value in params.items())
        if suffix in variants:
            raise ConfigError(key_path, f"{suffix} is listed twice.")
        variants[suffix] = Variant(f"{name} ({suffix})", name, params)
    return list(variants.values())
