"""Location and download of an ESM-2 model's files. Code and pickles are never downloaded."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

lazy from huggingface_hub import snapshot_download, utils

from hpopt.errors import HpoptError

REQUIRED_FILES = ["config.json", "vocab.txt", "*.safetensors"]


class ModelFiles(NamedTuple):
    directory: Path
    hidden_size: int
    layer_count: int

    def compute_digest(self) -> str:
        """Hash the files' contents, because the weights in a directory can be fine-tuned."""
        digest = hashlib.sha256()
        paths = [path for pattern in REQUIRED_FILES for path in self.directory.glob(pattern)]
        for path in sorted(paths):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def find_model(model: str | Path) -> ModelFiles:
    """Locate `model` as a local directory, or else as a name on the Hugging Face hub."""
    directory = Path(model).expanduser()
    if not directory.is_dir():
        directory = _download_model(str(model))
    if missing := [pattern for pattern in REQUIRED_FILES if not any(directory.glob(pattern))]:
        raise HpoptError(
            f"The model {model} has no {' or '.join(missing)}. An ESM-2 model requires "
            f"{', '.join(REQUIRED_FILES)}; other weight formats can run code, and are not loaded."
        )
    try:
        config = json.loads((directory / "config.json").read_bytes())
        model_type = config["model_type"]
        files = ModelFiles(directory, int(config["hidden_size"]), int(config["num_hidden_layers"]))
    except (ValueError, KeyError, TypeError) as error:
        raise HpoptError(f"The model {model} has an invalid config.json: {error!r}.") from error
    if model_type != "esm":
        raise HpoptError(f"The model {model} has model_type={model_type!r}, expected 'esm'.")
    return files


@cache
def _download_model(name: str) -> Path:
    had_progress_bars = not utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    patterns = [*REQUIRED_FILES, "*.safetensors.index.json"]
    try:
        return Path(snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # the exception types depend on the hub client's HTTP library
        raise HpoptError(
            f"The model {name!r} is not a directory, and cannot be downloaded from Hugging Face: "
            f"{str(error).strip()}"
        ) from error
    finally:
        if had_progress_bars:
            utils.enable_progress_bars()
