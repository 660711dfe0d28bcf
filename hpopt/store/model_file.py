"""The `model.zip` format: a manifest, `model.json`, and its arrays as .npy files without pickle.

Optional keys are omitted while they have their defaults, and an unknown key means a later release.
"""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from hpopt.data.schema import Schema
from hpopt.errors import HpoptError
from hpopt.store import UPGRADE_REMEDY
from hpopt.store.stored_names import convert_to_current_attributes, convert_to_stored_attributes
lazy from hpopt.store.estimator_codec import Encoder, decode_value, find_names_needing_trust

MODEL_FILE_NAME = "model.zip"
FORMAT_VERSION = 2
_MANIFEST_NAME = "model.json"
_MANIFEST_KEYS = ("format", "versions", "classes", "schema", "contents")
# The stored key of each `SavedModel` field that is encoded under "contents".
_CONTENT_FIELDS = {
    "pipeline": "pipeline",
    "fill": "fill_values",
    "check_rows": "check_rows",
    "check_predictions": "check_predictions",
    "predicts_indices": "predicts_indices",
    "target_scaling": "target_scaling",
    "calibration": "calibration",
    "novelty_detector": "novelty_detector",
}


@dataclass(frozen=True, eq=False)
class SavedModel:
    """The contents of a model file."""

    versions: str
    classes: list[str]
    schema: Schema
    pipeline: Any
    fill_values: np.ndarray | None = None
    check_rows: Any = None
    check_predictions: np.ndarray | None = None
    predicts_indices: bool = False
    """Whether `pipeline` predicts indices into `classes` instead of class names."""
    target_scaling: tuple[float, float] | None = None
    """For regression, the offset and scale that convert the predictions of `pipeline`."""
    calibration: Any = None
    novelty_detector: Any = None


def write_model_file(path: Path, model: SavedModel) -> set[str]:
    """Write `model`, and return the names that must be trusted to read it."""
    values = _get_non_default_fields(model)
    encoder = Encoder()
    contents = encoder.encode({k: values[n] for k, n in _CONTENT_FIELDS.items() if n in values})
    manifest = {
        "format": FORMAT_VERSION,
        "versions": model.versions,
        "classes": model.classes,
        "schema": convert_to_stored_attributes(Schema, _get_non_default_fields(model.schema)),
        "contents": contents,
    }
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_MANIFEST_NAME, "w") as member:
            member.write(json.dumps(manifest, default=os.fspath).encode())
        for index, array in enumerate(encoder.arrays):
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return {name.replace(":", ".") for name in find_names_needing_trust(contents)}


def read_model_file(path: Path, trust: Collection[str]) -> SavedModel:
    """Read a model file of any format so far. A damaged file may raise any exception."""
    with ZipFile(path) as archive:

        def read_array(index: int) -> np.ndarray:
            with archive.open(f"arrays/{index}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        manifest = _read_manifest(archive)
        contents = decode_value(manifest["contents"], read_array, trust)
    schema_fields = convert_to_current_attributes(Schema, manifest["schema"])
    _check_known_keys(schema_fields, [field.name for field in fields(Schema)])
    _check_known_keys(contents, _CONTENT_FIELDS)
    return SavedModel(
        manifest["versions"],
        manifest["classes"],
        Schema(**schema_fields),
        **{_CONTENT_FIELDS[key]: value for key, value in contents.items()},
    )


def _read_manifest(archive: ZipFile) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST_NAME))
    if manifest["format"] > FORMAT_VERSION:
        raise HpoptError(
            f"it has format {manifest['format']}, and this release reads up to {FORMAT_VERSION}. "
            f"{UPGRADE_REMEDY}"
        )
    _check_known_keys(manifest, _MANIFEST_KEYS)
    return manifest


def _check_known_keys(keys: Iterable[str], known_keys: Iterable[str]) -> None:
    if unknown := set(keys) - set(known_keys):
        raise HpoptError(f"it has the entry {min(unknown)!r}, from a later hpopt. {UPGRADE_REMEDY}")


def _get_non_default_fields(record: Any) -> dict[str, Any]:
    values = {}
    for field in fields(record):
        value = getattr(record, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if type(value) is not type(default) or value != default:
            values[field.name] = value
    return values
