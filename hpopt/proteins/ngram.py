"""Frequencies of n-grams of residues or of exchange groups."""

from collections.abc import Iterable
from itertools import product
from math import prod
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.proteins.descriptor import Descriptor
from hpopt.proteins.sequences import RESIDUES, clean_sequences, iter_blocks
from hpopt.utils.validation import check_choice, check_integer

# Each alphabet's letters, and the residues that each letter stands for.
ALPHABETS = {
    "residues": {residue: residue for residue in RESIDUES},
    "exchange": {"A": "HRK", "B": "DENQ", "C": "C", "D": "STPAG", "E": "MILV", "F": "FYW"},
}
DEFAULT_NGRAM_SIZES = {"residues": 1, "exchange": 2}
MAX_NGRAM_SIZES = {"residues": 4, "exchange": 6}
MAX_OUTPUT_SIZE = 2**30  # 8 GiB of float64


class NGram(Descriptor):
    """Each n-gram's count in a sequence, divided by length - n + 1. It needs no fitting.

    With no arguments it gives 56 columns: the 20 residues, then the 36 pairs of exchange groups.
    An n-gram that contains a nonstandard residue such as X is not counted.

    Parameters
    ----------
    n : int, optional
        Up to 4 for residues (1 by default), and up to 6 for exchange groups (2 by default).
    alphabet : {"residues", "exchange"}, optional
        "residues" if only `n` is given.

    Examples
    --------
    >>> NGram().transform(["VAAGTVAGT"]).shape
    (1, 56)
    """

    def __init__(self, n: int | None = None, alphabet: str | None = None) -> None:
        self.n = n
        self.alphabet = alphabet

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Compute the frequencies of the sequences `X`, of shape (n_sequences, n_ngrams)."""
        parts = self._resolve_parts()
        sequences = clean_sequences(X)
        column_counts = [len(ALPHABETS[alphabet]) ** n for alphabet, n in parts]
        if len(sequences) * sum(column_counts) > MAX_OUTPUT_SIZE:
            raise HpoptError(
                f"{len(sequences):,} sequences by {sum(column_counts):,} n-grams would take "
                "more than 8 GiB. Choose a smaller n."
            )
        features = np.empty((len(sequences), sum(column_counts)))
        # Each block fits in the CPU cache.
        for block in iter_blocks(sequences, 2**16, max(1, 2**16 // sum(column_counts))):
            features[block] = _compute_frequencies(sequences[block], parts)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return names such as `a1_V` (the residue V) and `e2_DE` (a pair of exchange groups)."""
        names = [
            f"{'a' if alphabet == 'residues' else 'e'}{n}_{''.join(ngram)}"
            for alphabet, n in self._resolve_parts()
            for ngram in product(ALPHABETS[alphabet], repeat=n)
        ]
        return np.array(names, dtype=object)

    def _resolve_parts(self) -> list[tuple[str, int]]:
        if self.n is None and self.alphabet is None:
            return list(DEFAULT_NGRAM_SIZES.items())
        alphabet = "residues" if self.alphabet is None else self.alphabet
        check_choice("ngram.alphabet", alphabet, ALPHABETS)
        n = DEFAULT_NGRAM_SIZES[alphabet] if self.n is None else self.n
        check_integer("ngram.n", n, 1, MAX_NGRAM_SIZES[alphabet])
        return [(alphabet, int(n))]


def _make_code_table(groups: Iterable[str]) -> bytes:
    """Make a `bytes.translate` table of each residue's 1-based group, and 0 for other bytes."""
    codes = {ord(residue): code for code, group in enumerate(groups, 1) for residue in group}
    return bytes(codes.get(byte, 0) for byte in range(256))


_CODES = {name: _make_code_table(letters.values()) for name, letters in ALPHABETS.items()}


_GROUP_OF_RESIDUE = np.array(
    [[residue in group for residue in RESIDUES] for group in ALPHABETS["exchange"].values()], float
)


def _compute_frequencies(sequences: list[str], parts: list[tuple[str, int]]) -> np.ndarray:
    lengths = np.fromiter(map(len, sequences), np.intp, len(sequences))
    if parts == list(DEFAULT_NGRAM_SIZES.items()):
        # One pass gives both parts: count each residue with the group of the next.
        pairs = _count_ngrams(sequences, lengths, ["residues", "exchange"]).astype(float)[:, 1:]
        counts = [pairs @ np.ones(pairs.shape[2]), _GROUP_OF_RESIDUE @ pairs[:, :, 1:]]
    else:
        counts = [
            _count_ngrams(sequences, lengths, [a] * n)[:, *[slice(1, None)] * n] for a, n in parts
        ]
    return np.hstack(
        [
            part.reshape(len(sequences), -1) / np.maximum(lengths - n + 1, 1)[:, None]
            for part, (_, n) in zip(counts, parts, strict=True)
        ]
    )


def _count_ngrams(sequences: list[str], lengths: np.ndarray, alphabets: list[str]) -> np.ndarray:
    """Count n-grams into shape (n_sequences, 1 + n_letters, ...), with an axis per position.

    Index 0 on an axis is a nonstandard residue, or a position past the end of the sequence.
    """
    shape = [len(ALPHABETS[alphabet]) + 1 for alphabet in alphabets]
    size = prod(shape)
    text = (" ".join(sequences) + " " * len(shape)).encode("ascii")
    digits = {a: np.frombuffer(text.translate(_CODES[a]), np.uint8) for a in set(alphabets)}
    # One bincount covers the block: each n-gram's code is offset by its sequence's index.
    ngram_codes = np.zeros(len(text) - len(shape) + 1, np.min_scalar_type(size))
    for offset, (alphabet, base) in enumerate(zip(alphabets, shape, strict=True)):
        ngram_codes *= base
        ngram_codes += digits[alphabet][offset : offset + len(ngram_codes)]
    bins = np.repeat(np.arange(len(sequences)) * size, lengths + 1)
    bins += ngram_codes
    return np.bincount(bins, minlength=len(sequences) * size).reshape(-1, *shape)
