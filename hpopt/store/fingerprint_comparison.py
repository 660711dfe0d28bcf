"""Descriptions of the differences between a stored fingerprint and the current one."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from hpopt.utils.json_conversion import to_json

# The parts of what `compute_fingerprint` returns.
VALUE_KEY = "$value"
USER_CODE_KEY = "$user_code"
DIGEST_PREFIX = "sha256:"

_MAX_VALUE_LENGTH = 70


def list_differences(
    stored: dict[str, Any],
    current: dict[str, Any],
    defaults: Mapping[str, Any],
    ignored: Collection[str],
) -> list[str]:
    """List the differences, one line each. `defaults` and `ignored` take dotted key paths."""

    def compare_values(old: Any, new: Any, path: str) -> Iterator[str]:
        if _is_value_fingerprint(old) and _is_value_fingerprint(new):
            yield from _compare_descriptions(old[VALUE_KEY], new[VALUE_KEY], path)
            yield from _compare_user_code(old[USER_CODE_KEY], new[USER_CODE_KEY], path)
        elif isinstance(old, dict) and isinstance(new, dict):
            yield from compare_mappings(old, new, path)
        elif to_json(old) != to_json(new):
            old, new = ("not set" if value is None else to_json(value) for value in (old, new))
            yield _format_difference(old, new, path)

    def compare_mappings(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[str]:
        paths = {key: f"{path}.{key}" if path else key for key in old | new}
        # The order of models, tuners and dimensions determines the trials, unlike that of options.
        ordered = {k for k in old.keys() & new.keys() if path and paths[k] not in defaults}
        old_order = [key for key in old if key in ordered]
        if old_order != [key for key in new if key in ordered]:
            yield f"{path}: the stored order is {', '.join(old_order)}"
        for key, key_path in paths.items():
            # An earlier format did not record this fingerprint, so there is nothing to compare.
            is_unrecorded = key not in old and _is_value_fingerprint(new[key])
            if key_path not in ignored and not is_unrecorded:
                default = defaults.get(key_path)
                yield from compare_values(old.get(key, default), new.get(key, default), key_path)

    return list(compare_mappings(stored, current, ""))


def _is_value_fingerprint(value: Any) -> bool:
    return isinstance(value, dict) and VALUE_KEY in value


def _compare_descriptions(old: Any, new: Any, path: str) -> Iterator[str]:
    if old == new:
        return
    if _is_sequence(old) and _is_sequence(new) and _get_layout(old) == _get_layout(new):
        for index, name in enumerate(_get_layout(old)[1]):
            old_item, new_item = old[str(index)], new[str(index)]
            if name:
                yield from _compare_descriptions(old_item["1"], new_item["1"], f"{path}.{name}")
            else:
                item_path = f"{path}.{index}" if "1" in old else path  # a single item needs none
                yield from _compare_descriptions(old_item, new_item, item_path)
    elif all(isinstance(value, dict) and not _is_sequence(value) for value in (old, new)):
        if old.get("class") != new.get("class"):
            yield from _compare_descriptions(old.get("class"), new.get("class"), path)
            return
        for key in old | new:
            yield from _compare_descriptions(old.get(key), new.get(key), f"{path}.{key}")
    else:
        yield _format_difference(_summarize_description(old), _summarize_description(new), path)


def _is_sequence(description: Any) -> bool:
    return isinstance(description, dict) and description.get("type") in ("list", "tuple")


def _get_layout(sequence: dict[str, Any]) -> tuple[str, list[str | None]]:
    return sequence["type"], [_get_pair_name(sequence[key]) for key in sequence if key != "type"]


def _get_pair_name(item: Any) -> str | None:
    """Return the name in a (name, value) pair, such as a space's dimension or a pipeline's step."""
    is_pair = _is_sequence(item) and item["type"] == "tuple" and list(item)[1:] == ["0", "1"]
    return item["0"].strip("'") if is_pair and str(item["0"]).startswith("'") else None


def _summarize_description(description: Any) -> str:
    if _is_sequence(description):
        items = (
            _get_pair_name(item) or _summarize_description(item)
            for key, item in description.items()
            if key != "type"
        )
        return ("[{}]" if description["type"] == "list" else "({})").format(", ".join(items))
    if isinstance(description, dict):
        items = (f"{key}: {_summarize_description(item)}" for key, item in description.items())
        return str(description.get("class") or f"{{{', '.join(items)}}}")
    return "not set" if description is None else description


def _compare_user_code(old: dict[str, str], new: dict[str, str], path: str) -> Iterator[str]:
    changed = [label for label in new if label in old and old[label] != new[label]]
    # Entries are added or removed as a consequence of a change, which is the better explanation.
    for label in changed or sorted(old.keys() ^ new.keys())[:1]:
        yield f"{path}: {label} changed"


def _format_difference(old: str, new: str, path: str) -> str:
    if DIGEST_PREFIX in old + new or path.endswith(".contents"):
        return f"{path.removesuffix('.contents')}: the contents changed"
    return f"{path}: stored {old[:_MAX_VALUE_LENGTH]}, current {new[:_MAX_VALUE_LENGTH]}"
