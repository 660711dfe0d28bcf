"""Inference with an ESM-2 network. This is the only module that imports PyTorch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from hpopt.errors import HpoptError

WINDOW_LENGTH = 1022  # ESM-2 was trained on 1,024 tokens, including the start and end tokens
CPU_BATCH_RESIDUES = 2048
GPU_BATCH_RESIDUES = 8192


class Network:
    """The tokenizer and weights from a model directory, loaded on a device."""

    def __init__(self, directory: Path, device: str | None, layers: list[int] | None) -> None:
        self._layers = layers
        try:
            with _disable_logging():
                self._tokenizer = transformers.EsmTokenizer.from_pretrained(directory)
                model, loading_info = transformers.EsmModel.from_pretrained(
                    directory,
                    add_pooling_layer=False,
                    use_safetensors=True,
                    output_loading_info=True,
                )
            self._model = model.to(device or _select_device(), torch.float32).eval()
        except Exception as error:  # torch, transformers and safetensors share no base class
            raise HpoptError(f"Cannot load the ESM-2 model in {directory}: {error}") from error
        # transformers initializes missing tensors randomly. Only the contact head is never used.
        missing = [k for k in loading_info["missing_keys"] if not k.startswith("contact_head.")]
        if missing:
            raise HpoptError(
                f"The model in {directory} lacks weights, such as {min(missing)}. "
                "Download or export it again."
            )

    def embed_sequences(
        self, sequences: Sequence[str]
    ) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Yield each sequence with the mean hidden state of its residues, longest first."""
        ordered = sorted(sequences, key=len, reverse=True)
        window_sums = self._sum_windows([w for s in ordered for w in _split_windows(s)])
        for sequence in ordered:
            total = np.sum([next(window_sums) for _ in _split_windows(sequence)], axis=0)
            means = total / len(sequence)  # (n_layers, hidden_size)
            if self._layers is not None:  # the norm grows with depth, so late layers would dominate
                means = (means - means.mean(1, keepdims=True)) / means.std(1, keepdims=True)
            yield sequence, means.mean(axis=0, dtype=np.float32)

    def _sum_windows(self, windows: list[str]) -> Iterator[NDArray[np.float32]]:
        device = self._model.device
        max_residues = CPU_BATCH_RESIDUES if device.type == "cpu" else GPU_BATCH_RESIDUES
        for batch in _iter_batches(windows, max_residues):
            tokens = self._tokenizer(batch, padding=True, return_tensors="pt").to(device)
            with torch.inference_mode():
                output = self._model(**tokens, output_hidden_states=self._layers is not None)
                if self._layers is None:
                    batch_states = output.last_hidden_state[:, :, None]
                else:
                    batch_states = torch.stack([output.hidden_states[i] for i in self._layers], 2)
                sums = [
                    states[1 : len(window) + 1].sum(dim=0).cpu().numpy()
                    for states, window in zip(batch_states, batch, strict=True)
                ]
            yield from sums


def _split_windows(sequence: str) -> list[str]:
    """Split a sequence into the fewest equal windows of at most `WINDOW_LENGTH` residues."""
    size = math.ceil(len(sequence) / math.ceil(len(sequence) / WINDOW_LENGTH))
    return [sequence[start : start + size] for start in range(0, len(sequence), size)]


def _iter_batches(windows: list[str], max_residues: int) -> Iterator[list[str]]:
    """Yield consecutive windows in batches of at most `max_residues`, including padding."""
    batch: list[str] = []
    for window in windows:
        if (len(batch) + 1) * max(map(len, [*batch, window])) > max_residues:
            yield batch
            batch = []
        batch.append(window)
    yield batch


def _select_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def _disable_logging() -> Iterator[None]:
    """Suppress the progress bar, and the warning about the unused language-model head."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    had_progress_bar = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()
