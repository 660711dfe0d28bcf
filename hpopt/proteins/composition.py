"""Length, residue counts and terminal residues, which matter most for short peptides."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from hpopt.proteins.descriptor import Descriptor
from hpopt.proteins.physicochemical import PROFILES, PROPERTY_TABLE
from hpopt.proteins.sequences import (
    NONSTANDARD_RESIDUE_CODE,
    RESIDUES,
    clean_sequences,
    encode_residues,
)
from hpopt.utils.validation import check_integer

MAX_TERMINAL_RESIDUES = 100


class Composition(Descriptor):
    """The logarithms of the length and the residue counts, and the properties of both termini.

    Parameters
    ----------
    terminal_residues : int, default=3
        Number of residues at each terminus whose six physicochemical properties are columns.

    Examples
    --------
    >>> Composition().transform(["MKVLA"]).shape
    (1, 57)
    """

    def __init__(self, terminal_residues: int = 3) -> None:
        self.terminal_residues = terminal_residues

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Describe the sequences `X`, in shape (n_sequences, 21 + 12 * terminal_residues)."""
        sequences = clean_sequences(X)
        features = np.empty((len(sequences), len(self.get_feature_names_out())))
        size = self.terminal_residues
        padding = np.full(size, NONSTANDARD_RESIDUE_CODE)  # has the mean properties
        for row, codes in zip(features, map(encode_residues, sequences), strict=True):
            counts = np.bincount(codes, minlength=len(RESIDUES))[: len(RESIDUES)]
            termini = [np.append(end[:size], padding)[:size] for end in (codes, codes[::-1])]
            properties = PROPERTY_TABLE.T[np.concatenate(termini)]
            row[:] = np.concatenate([np.log(len(codes)), np.log1p(counts), properties], axis=None)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names, such as `log_length`, `log_count_K` and `c1_charge`."""
        size = self.terminal_residues
        check_integer("composition.terminal_residues", size, 0, MAX_TERMINAL_RESIDUES)
        termini = product("nc", range(1, size + 1), PROFILES)
        names = ["log_length", *(f"log_count_{residue}" for residue in RESIDUES)]
        names += [f"{end}{position}_{profile}" for end, position, profile in termini]
        return np.array(names, dtype=object)
