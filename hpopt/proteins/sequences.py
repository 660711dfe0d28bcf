"""Validation, normalization and encoding of protein sequences.

Case, whitespace, alignment gaps and a final stop (``*``) are ignored. The nonstandard residues B,
J, O, U, X and Z keep their position, but count as none of the 20 standard residues.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from hpopt.errors import HpoptError

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
NONSTANDARD_RESIDUE_CODE = len(RESIDUES)

_RESIDUE_CODES = bytes(
    RESIDUES.index(chr(byte)) if chr(byte) in RESIDUES else NONSTANDARD_RESIDUE_CODE
    for byte in range(256)
)
_UPPERCASE_LETTERS = bytes(range(ord("A"), ord("Z") + 1))
_GAPS_AND_WHITESPACE = re.compile(r"[\s.~-]+")
_NON_LETTER = re.compile(r"[^A-Za-z]")
_VALIDATION_BLOCK_SIZE = 256


class CleanedSequences(tuple[str, ...]):
    """Output of `clean_sequences`, marked so that it is not validated again."""


def clean_sequence(text: str, name: str = "The sequence") -> str:
    """Normalize `text` to uppercase letters. `name` is the subject of any error message."""
    if not isinstance(text, str):
        raise HpoptError(f"{name} must be a string of residues, got {type(text).__name__}.")
    letters = _GAPS_AND_WHITESPACE.sub("", text).rstrip("*")
    if invalid := _NON_LETTER.search(letters):
        character = "a stop (*)" if invalid[0] == "*" else repr(invalid[0])
        raise HpoptError(
            f"{name} has {character} at position {invalid.start() + 1}. "
            "A protein sequence may contain only letters, gaps and a final *."
        )
    if len(letters) < 2:
        problem = "has only one residue" if letters else "is empty"
        raise HpoptError(f"{name} {problem}. A sequence needs at least 2 residues: remove it.")
    sequence = letters.upper()
    if not any(residue in sequence for residue in RESIDUES):
        raise HpoptError(f"{name} has none of the 20 standard residues: remove it.")
    return sequence


def clean_sequences(
    texts: Iterable[str], name: Callable[[int], str] = lambda index: f"Sequence {index + 1}"
) -> list[str]:
    """Apply `clean_sequence` to each text, and reject a list that is mostly DNA or RNA.

    `name` maps an index to the subject of its error messages.
    """
    if isinstance(texts, CleanedSequences):
        return list(texts)
    if isinstance(texts, str):
        raise HpoptError("Expected a list of sequences, got one string.")
    if getattr(texts, "ndim", 1) == 2 and texts.shape[1] == 1:  # type: ignore[attr-defined]
        texts = np.asarray(texts)[:, 0]
    sequences = list(texts)
    for start in range(0, len(sequences), _VALIDATION_BLOCK_SIZE):
        block = sequences[start : start + _VALIDATION_BLOCK_SIZE]
        is_uppercase = _has_only_uppercase(block)
        for index, text in enumerate(block, start):
            # Fast path: uppercase text that contains a standard residue is already clean.
            if not (is_uppercase and "L" in text and len(text) > 1):
                sequences[index] = clean_sequence(text, name(index))
    if _is_mostly_nucleic_acid(sequences):
        index = next((i for i, sequence in enumerate(sequences) if _is_nucleic_acid(sequence)), 0)
        raise HpoptError(f"{name(index)} looks like DNA or RNA. Translate it to protein first.")
    return sequences


def check_protein_alphabet(sequences: Sequence[str], name: str) -> None:
    """Raise HpoptError if most of the clean `sequences` in the file `name` are nucleic acids.

    The decision is per file, because a peptide of only G, A, C, T and N is a valid protein.
    """
    if _is_mostly_nucleic_acid(sequences):
        raise HpoptError(f"{name} looks like DNA or RNA. Translate it to protein first.")


def encode_residues(sequence: str) -> np.ndarray:
    """Encode a clean sequence as uint8 indices into `RESIDUES`, or `NONSTANDARD_RESIDUE_CODE`."""
    return np.frombuffer(sequence.encode("ascii").translate(_RESIDUE_CODES), dtype=np.uint8)


def iter_blocks(sequences: Sequence[str], residue_count: int, max_size: int) -> Iterator[slice]:
    """Yield slices of at most `max_size` sequences and about `residue_count` residues."""
    ends = np.cumsum(np.fromiter(map(len, sequences), np.intp, len(sequences)))
    start = 0
    while start < len(sequences):
        stop = int(np.searchsorted(ends, ends[start] + residue_count, side="right"))
        stop = min(stop, start + max_size)
        yield slice(start, stop)
        start = stop


def _has_only_uppercase(texts: list[str]) -> bool:
    try:
        return not "".join(texts).encode("ascii").translate(None, _UPPERCASE_LETTERS)
    except TypeError, UnicodeEncodeError:
        return False


def _is_mostly_nucleic_acid(sequences: Sequence[str]) -> bool:
    candidates = [sequence for sequence in sequences if "L" not in sequence]  # L is never a base
    if 2 * len(candidates) <= len(sequences):
        return False
    nucleic_count = sum(map(_is_nucleic_acid, candidates))
    return 2 * nucleic_count > len(sequences) or _is_nucleic_acid("".join(sequences))


def _is_nucleic_acid(sequence: str) -> bool:
    """Test for 10 or more letters, of which 90% are bases and the rest ambiguity codes."""
    if len(sequence) < 10 or any(letter in sequence for letter in "EFILPQ"):
        return False
    return sum(map(sequence.count, "ACGTUN")) >= 0.9 * len(sequence)
