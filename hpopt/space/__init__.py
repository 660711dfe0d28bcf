"""Search spaces and their dimensions."""

from hpopt.space.dimensions import Choice, Dimension, Distribution, Integer, Log2, Real, Subset
from hpopt.space.keys import make_hash_key
from hpopt.space.space import Space

__all__ = [
    "Choice",
    "Dimension",
    "Distribution",
    "Integer",
    "Log2",
    "Real",
    "Space",
    "Subset",
    "make_hash_key",
]
