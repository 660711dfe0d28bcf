"""Synthetic proteins and mutants."""

import numpy as np

RESIDUES = list("ACDEFGHIKLMNPQRSTVWY")


def make_protein(rng, length):
    return "".join(rng.choice(RESIDUES, length))


def make_mutant(rng, sequence, identity):
    """Substitute residues so that exactly the fraction `identity` is unchanged."""
    residues = list(sequence)
    for index in rng.choice(len(residues), round((1 - identity) * len(residues)), replace=False):
        residues[index] = rng.choice(np.setdiff1d(RESIDUES, residues[index]))
    return "".join(residues)


def make_point_mutants(rng, parent_count, length, mutant_count=5):
    """Return `mutant_count` consecutive single-substitution mutants of each random peptide."""
    parents = [make_protein(rng, length) for _ in range(parent_count)]
    return [make_mutant(rng, p, 1 - 1 / length) for p in parents for _ in range(mutant_count)]


def make_superfamilies(rng, class_count=3, family_count=10, length=100):
    """Return sequences, labels and families. A family has two members, and a class one ancestor."""
    sequences = []
    for _ in range(class_count):
        ancestor = make_protein(rng, length)
        for _ in range(family_count):
            parent = make_mutant(rng, ancestor, 0.5)
            sequences += [parent, make_mutant(rng, parent, 0.9)]
    families = np.arange(len(sequences)) // 2
    return sequences, families // family_count, families
