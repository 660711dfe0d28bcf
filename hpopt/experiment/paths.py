"""Conversion of the paths in a `data` section between relative and absolute form."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpopt.data import BUNDLED_DATASETS
from hpopt.experiment.data_spec import DataSpec

_PATH_KEYS = ("train", "test", "labels")
_AMBIGUOUS_KEYS = ("groups", "features")  # a column or a file; a model's name or its directory


def make_paths_absolute(spec: DataSpec, base_directory: Path) -> DataSpec:
    def convert_path(text: str, must_be_path: bool) -> str:
        path = (base_directory / Path(text).expanduser()).absolute()
        is_path = text not in BUNDLED_DATASETS and (must_be_path or path.exists())
        return str(path) if is_path else text

    return DataSpec(**_map_paths(spec.model_dump(), convert_path))


def make_paths_relative(spec: DataSpec, directory: Path) -> dict[str, Any]:
    """Return the non-default keys, with paths that stay valid if data and `directory` move."""
    directory = directory.resolve()

    def convert_path(text: str, must_be_path: bool) -> str:
        if not Path(text).is_absolute():
            return text
        path = Path(text).parent.resolve() / Path(text).name
        has_common_ancestor = path.parts[:2] == directory.parts[:2]
        return Path(os.path.relpath(path, directory)).as_posix() if has_common_ancestor else text

    return _map_paths(spec.model_dump(exclude_defaults=True), convert_path)


def _map_paths(section: dict[str, Any], convert_path: Callable[[str, bool], str]) -> dict[str, Any]:
    def convert_value(value: Any, section_key: str, parent_key: str) -> Any:
        if isinstance(value, list):
            return [convert_value(item, section_key, parent_key) for item in value]
        if isinstance(value, dict):
            return {key: convert_value(item, section_key, key) for key, item in value.items()}
        may_be_path = section_key != "features" or parent_key == "model"
        if isinstance(value, str) and may_be_path:
            return convert_path(value, section_key in _PATH_KEYS)
        return value

    keys = section.keys() & {*_PATH_KEYS, *_AMBIGUOUS_KEYS}
    return section | {key: convert_value(section[key], key, key) for key in keys}
