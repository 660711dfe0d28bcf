"""Embeddings from the ESM-2 protein language models (Lin et al., 2023)."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from hpopt.errors import HpoptError
from hpopt.proteins.descriptor import Descriptor
from hpopt.proteins.embedding_cache import open_cache
from hpopt.proteins.esm_files import ModelFiles, find_model
from hpopt.proteins.sequences import clean_sequences
from hpopt.utils.validation import check_choice, check_parameter, is_integer
lazy from hpopt.proteins.esm_network import Network

ProgressCallback = Callable[[int, int], None]

# The default cache directory and the progress callback. They belong to the process, not to the
# features, so they are not parameters, which saved models and run fingerprints would record.
_context: ContextVar[tuple[Path | None, ProgressCallback]] = ContextVar(
    "embedding_context", default=(None, lambda completed, total: None)
)


def configure_embedding(on_progress: ProgressCallback) -> AbstractContextManager[Any]:
    """Within a `with` block, cache embeddings in `HPOPT_CACHE` or the user's cache directory.

    `on_progress(completed, total)` counts the sequences that are not cached.
    """
    directory = Path(os.environ.get("HPOPT_CACHE") or platformdirs.user_cache_path("hpopt"))
    return _context.set((directory, on_progress))


class ESM2(Descriptor):
    """Mean residue embedding from an ESM-2 model.

    It requires PyTorch and transformers. A sequence of more than 1,022 residues is embedded in
    windows of equal length, and every residue has the same weight.

    Parameters
    ----------
    model : str or Path, default="facebook/esm2_t6_8M_UR50D"
        A local directory, or a name on the Hugging Face hub.
    cache : str or Path, optional
        A directory that stores embeddings for later runs.
    device : str, optional
        A PyTorch device. The default is a GPU if one is available.
    sha256 : str, optional
        The expected digest of the model's files. A saved model records it.
    layers : {"middle", "last"} or list of int, default="middle"
        "middle" selects the layers above 50% and up to 90% of the depth, because the last ones
        specialize in predicting masked residues. A list gives layer numbers from 1. The selected
        layers' embeddings are standardized and averaged. "last" is the model's output, unscaled.
    """

    def __init__(
        self,
        model: str | Path = "facebook/esm2_t6_8M_UR50D",
        cache: str | Path | None = None,
        device: str | None = None,
        sha256: str | None = None,
        layers: str | Sequence[int] = "middle",
    ) -> None:
        self.model = model
        self.cache = cache
        self.device = device
        self.sha256 = sha256
        self.layers = layers

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Embed the sequences `X` as an array of shape (n_sequences, hidden_size)."""
        sequences = [s.replace("J", "X") for s in clean_sequences(X)]  # ESM has no token for J
        files = self._find_files()
        digest = files.compute_digest()
        if self.sha256 not in (None, digest):
            raise HpoptError(
                f"The files of the ESM-2 model {str(self.model)!r} have changed: expected "
                f"sha256={self.sha256}, got {digest}. Restore them, or train the classifier again."
            )
        directory = _context.get()[0] if self.cache is None else Path(self.cache).expanduser()
        layers = self._select_layers(files.layer_count)
        with open_cache(directory, digest if layers is None else f"{digest} {layers}") as cache:
            vectors = {sequence: cache.get_vector(sequence) for sequence in sequences}
            uncached = [sequence for sequence, vector in vectors.items() if vector is None]
            for sequence, vector in self._embed_sequences(uncached, files, layers):
                cache.put_vector(sequence, vector)
                vectors[sequence] = vector
        embeddings = np.array([vectors[sequence] for sequence in sequences], dtype=np.float64)
        return embeddings.reshape(-1, files.hidden_size)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names `esm2_0`, `esm2_1` and so on."""
        files = self._find_files()
        self._select_layers(files.layer_count)
        return np.array([f"esm2_{i}" for i in range(files.hidden_size)], dtype=object)

    def get_pinned_params(self) -> dict[str, Any]:
        """Return the parameters that a saved model records to detect changed embeddings."""
        return {"sha256": self.sha256 or self._find_files().compute_digest(), "layers": self.layers}

    def _select_layers(self, layer_count: int) -> list[int] | None:
        """Return the numbers of the layers to average, or None for the model's output."""
        if isinstance(self.layers, str):
            check_choice("esm2.layers", self.layers, ["middle", "last"])
            middle = list(range(layer_count // 2 + 1, layer_count * 9 // 10 + 1))
            return None if self.layers == "last" else middle or [layer_count]
        layers = list(self.layers) if isinstance(self.layers, Iterable) else [self.layers]
        is_valid = bool(layers) and all(is_integer(layer, 1, layer_count) for layer in layers)
        rule = f"'middle', 'last' or a list of integers from 1 to {layer_count}"
        check_parameter("esm2.layers", self.layers, is_valid, rule)
        return sorted(set(map(int, layers)))

    def _find_files(self) -> ModelFiles:
        for name in ("model", "cache", "device", "sha256"):
            value = getattr(self, name)
            is_valid = isinstance(value, str | Path) or (value is None and name != "model")
            check_parameter(f"esm2.{name}", value, is_valid, "a string")
        if not (find_spec("torch") and find_spec("transformers")):
            raise HpoptError(
                "The esm2 features require PyTorch and transformers. "
                "Run: pip install torch transformers"
            )
        return find_model(self.model)

    def _embed_sequences(
        self, sequences: list[str], files: ModelFiles, layers: list[int] | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        if not sequences:  # avoids importing PyTorch when everything is cached
            return
        on_progress = _context.get()[1]
        on_progress(0, len(sequences))
        network = Network(files.directory, self.device, layers)
        for completed, result in enumerate(network.embed_sequences(sequences), start=1):
            yield result
            on_progress(completed, len(sequences))
