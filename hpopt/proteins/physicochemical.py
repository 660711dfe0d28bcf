"""Physical and chemical properties along the chain, reduced to a fixed number of columns."""

from collections.abc import Iterable
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.fft import dct

from hpopt.proteins.descriptor import Descriptor
from hpopt.proteins.sequences import (
    NONSTANDARD_RESIDUE_CODE,
    RESIDUES,
    clean_sequences,
    encode_residues,
)
from hpopt.utils.validation import check_integer

MAX_COEFFICIENTS = 1000

# Hydropathy is Kyte and Doolittle's, volume (Å³) Zamyatnin's, polarity Grantham's, and the two
# propensities Chou and Fasman's.
PROFILES = ("hydropathy", "charge", "volume", "polarity", "helix", "sheet")
PROPERTIES = {
    "A": (1.8, 0, 88.6, 8.1, 1.42, 0.83),
    "C": (2.5, 0, 108.5, 5.5, 0.70, 1.19),
    "D": (-3.5, -1, 111.1, 13.0, 1.01, 0.54),
    "E": (-3.5, -1, 138.4, 12.3, 1.51, 0.37),
    "F": (2.8, 0, 189.9, 5.2, 1.13, 1.38),
    "G": (-0.4, 0, 60.1, 9.0, 0.57, 0.75),
    "H": (-3.2, 0, 153.2, 10.4, 1.00, 0.87),
    "I": (4.5, 0, 166.7, 5.2, 1.08, 1.60),
    "K": (-3.9, 1, 168.6, 11.3, 1.16, 0.74),
    "L": (3.8, 0, 166.7, 4.9, 1.21, 1.30),
    "M": (1.9, 0, 162.9, 5.7, 1.45, 1.05),
    "N": (-3.5, 0, 114.1, 11.6, 0.67, 0.89),
    "P": (-1.6, 0, 112.7, 8.0, 0.57, 0.55),
    "Q": (-3.5, 0, 143.8, 10.5, 1.11, 1.10),
    "R": (-4.5, 1, 173.4, 10.5, 0.98, 0.93),
    "S": (-0.8, 0, 89.0, 9.2, 0.77, 0.75),
    "T": (-0.7, 0, 116.1, 8.6, 0.83, 1.19),
    "V": (4.2, 0, 140.0, 5.9, 1.06, 1.70),
    "W": (-0.9, 0, 227.8, 5.4, 1.08, 1.37),
    "Y": (-1.3, 0, 193.6, 6.2, 0.69, 1.47),
}

# The three groups of residues for each attribute of composition, transition and distribution.
ATTRIBUTES = {
    "hydrophobicity": ("RKEDQN", "GASTPHY", "CLVIMFW"),
    "volume": ("GASTPDC", "NVEQIL", "MHKFRYW"),
    "polarity": ("LIFWCMVY", "PATGS", "HQRKNED"),
    "polarizability": ("GASDT", "CPNVEQIL", "KMHFRYW"),
    "charge": ("KR", "ANCQGHILMFPSTWYV", "DE"),
    "structure": ("EALMQKRH", "VIYCWFT", "GNPSD"),
    "accessibility": ("ALFCGIVW", "RKQEND", "MPSTHY"),
}
PERCENTILES = np.array([0, 25, 50, 75, 100])

# Tables indexed by residue code. A nonstandard residue has the mean properties and no group.
PROPERTY_TABLE = np.array([PROPERTIES[residue] for residue in RESIDUES])
PROPERTY_TABLE = np.vstack([PROPERTY_TABLE, PROPERTY_TABLE.mean(axis=0)]).T
_GROUPS = [group for groups in ATTRIBUTES.values() for group in groups]
_MEMBERSHIP = np.array([[residue in group for residue in RESIDUES + "X"] for group in _GROUPS])
_GROUP_PAIRS = [
    pair for i in range(0, len(_GROUPS), 3) for pair in combinations(range(i, i + 3), 2)
]
_DIRECTED = np.array(
    [np.outer(_MEMBERSHIP[a], _MEMBERSHIP[b]) for a, b in _GROUP_PAIRS], dtype=np.float64
)
_TRANSITIONS = (_DIRECTED + _DIRECTED.transpose(0, 2, 1)).reshape(len(_GROUP_PAIRS), -1)


class Physicochemical(Descriptor):
    """The DCT of six property profiles, then 147 composition, transition and distribution values.

    Parameters
    ----------
    coefficients : int, default=8
        Number of low-frequency coefficients per profile. The first is the profile's mean.

    Examples
    --------
    >>> Physicochemical().transform(["MKVLA"]).shape
    (1, 195)
    """

    def __init__(self, coefficients: int = 8) -> None:
        self.coefficients = coefficients

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Describe the sequences `X`, in shape (n_sequences, 6 * coefficients + 147)."""
        sequences = clean_sequences(X)
        features = np.empty((len(sequences), len(self.get_feature_names_out())))
        for row, codes in zip(features, map(encode_residues, sequences), strict=True):
            spectra = _compute_spectra(codes, self.coefficients)
            row[:] = np.concatenate([spectra, *_compute_ctd(codes)], axis=None)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names, such as `dct_charge_0` and `composition_volume_1`."""
        count = self.coefficients
        check_integer("physicochemical.coefficients", count, 1, MAX_COEFFICIENTS)
        names = [
            *product(["dct"], PROFILES, range(count)),
            *product(["composition"], ATTRIBUTES, [1, 2, 3]),
            *product(["transition"], ATTRIBUTES, [12, 13, 23]),
            *product(["distribution"], ATTRIBUTES, [1, 2, 3], PERCENTILES),
        ]
        return np.array(["_".join(map(str, parts)) for parts in names], dtype=object)


def _compute_spectra(codes: np.ndarray, count: int) -> np.ndarray:
    """Compute the means of property × cos(π k position), which are comparable across lengths."""
    spectra = np.zeros((len(PROFILES), count))
    spectra[:, : len(codes)] = dct(PROPERTY_TABLE[:, codes], norm="forward")[:, :count]
    return spectra


def _compute_ctd(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the composition, transition and distribution values of each group."""
    length = len(codes)
    pair_codes = codes[:-1].astype(np.intp) * (NONSTANDARD_RESIDUE_CODE + 1) + codes[1:]
    transitions = _TRANSITIONS @ np.bincount(pair_codes, minlength=_TRANSITIONS.shape[1])

    membership = _MEMBERSHIP[:, codes]
    counts = membership.sum(axis=1, keepdims=True)
    positions = np.flatnonzero(membership) % length + 1  # ordered by group
    ranks = np.maximum(counts * PERCENTILES // 100, 1) - 1
    percentile_positions = positions.take(np.cumsum(counts, axis=0) - counts + ranks, mode="clip")
    distribution = np.where(counts > 0, percentile_positions / length, 0)
    return counts / length, transitions / (length - 1), distribution
