"""Clustering of proteins by sequence identity, for folds that keep homologs together."""

import math
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpopt.errors import HpoptError
from hpopt.proteins.alignment import MIN_COVERAGE, Aligner
from hpopt.proteins.peptides import PeptideIndex
from hpopt.proteins.prefilter import Prefilter
from hpopt.proteins.sequences import clean_sequences
from hpopt.proteins.threads import map_in_threads
from hpopt.splitting.folds import Indices, link_groups
from hpopt.utils.text import format_list, pluralize_noun
from hpopt.utils.validation import check_parameter, is_real

# Time is quadratic in the size. These limits also keep the prefilter's postings within 32 bits.
MAX_SEQUENCES = 100_000
MAX_RESIDUES = 25_000_000
WINDOW_LENGTH = 2000  # a traceback needs memory proportional to the product of the lengths
SENSITIVE_IDENTITY = 0.35  # lower identities need the prefilter's sensitive mode
NEAREST_CANDIDATE_COUNT = 8
# Within a family every pair passes the prefilter, and aligning all would take quadratic time.
FAMILY_CANDIDATE_COUNT = 8
FAMILY_IDENTITY_STEP = 0.05


class Clusters(NamedTuple):
    """The result of `homology_groups`.

    Attributes
    ----------
    groups : ndarray of shape (n_sequences,)
        Each sequence's cluster index.
    notes : list of str
        A summary of the clustering, then a sentence on any families that were split.
    """

    groups: Indices
    notes: list[str]


def homology_groups(
    sequences: Iterable[str],
    labels: ArrayLike | None = None,
    identity: float = 0.4,
    *,
    n_jobs: int | None = 1,
) -> Clusters:
    """Cluster proteins by single linkage, so that homologs are never in different groups.

    Point mutants of a peptide count as homologs.

    Parameters
    ----------
    sequences : iterable of str
    labels : array-like of shape (n_sequences,), optional
        Class labels. A cluster that contains most of a class cannot be both trained and tested
        on, so it is clustered again, at the lowest identity that splits the class.
    identity : float, default=0.4
        Minimum identity of homologs, over at least half of the shorter sequence.
    n_jobs : int, default=1
        Number of threads. The result does not depend on it.

    Returns
    -------
    Clusters
        The `groups`, of shape (n_sequences,), and `notes`.

    Examples
    --------
    >>> fhit = "MSFKFGQHLIKPSVVFLKTELSFALVNRKPVVPGHVLMCPLRPVERF"
    >>> homology_groups([fhit, "MSDAEDSDSIVNEFVTAIVRESDKFAKVHSYPMQYGTGGY", fhit[5:]]).groups
    array([0, 1, 0])
    """
    sequences = clean_sequences(sequences)
    index = HomologyIndex(sequences, n_jobs)
    return index.cluster_samples(np.arange(len(sequences)), labels, identity)


class HomologyIndex:
    """An index of sequences that aligns only the pairs that each query needs.

    A sample is an entry of `sequences`, a protein is a distinct sequence, and a window is a
    segment of a protein of at most `WINDOW_LENGTH` residues.
    """

    def __init__(self, sequences: Iterable[str], n_jobs: int | None = 1) -> None:
        proteins: dict[str, int] = {}
        self._protein_of_sample = np.array(
            [proteins.setdefault(s, len(proteins)) for s in clean_sequences(sequences)], np.intp
        )
        check_sequence_count(list(proteins))
        windows_by_protein = [_split_windows(sequence) for sequence in proteins]
        window_counts = [len(windows) for windows in windows_by_protein]
        self._protein_of_window = np.repeat(np.arange(len(proteins)), window_counts)
        all_windows = [window for windows in windows_by_protein for window in windows]
        self._prefilter = Prefilter(all_windows)
        self._aligner = Aligner(all_windows)
        self._peptide_index = PeptideIndex(list(proteins))
        self._identity_cache: dict[int, dict[int, float]] = {}  # splits share most pairs
        self._n_proteins = len(proteins)
        self._n_jobs = n_jobs

    def cluster_samples(
        self,
        indices: ArrayLike,
        labels: ArrayLike | None = None,
        identity: float = 0.4,
        *,
        as_released: bool = False,
    ) -> Clusters:
        """Compute `homology_groups` of the samples at `indices`, which `labels` corresponds to.

        `as_released` gives the groups of release 0.1.0, on which its unfinished runs resume: it
        does not link point mutants, and splits families by sequence.
        """
        is_valid = is_real(identity, 0, 1) and identity > 0
        check_parameter("identity", identity, is_valid, "a fraction in (0, 1], such as 0.4")
        proteins = self._get_proteins(indices)
        if labels is not None and np.shape(labels) != proteins.shape:
            raise HpoptError(f"Got {len(proteins)} sequences but {np.size(labels)} labels.")
        groups = self._cluster_single_linkage(proteins, float(identity))
        if not as_released:
            groups = self._link_point_mutants(groups, proteins, identity)
        sizes = np.unique(groups, return_counts=True)[1]
        notes = [
            f"Homology clusters ({identity * 100:g}% identity over {MIN_COVERAGE:.0%} of the "
            f"shorter sequence): {len(sizes):,} among {len(groups):,} sequences, "
            f"the largest of {sizes.max(initial=0):,}."
        ]
        if labels is not None:
            labels = np.asarray(labels)
            groups, families = (
                _split_families_by_sequence(groups, proteins, labels)
                if as_released
                else self._recluster_families(groups, proteins, labels, identity)
            )
            if families:
                notes.append(
                    f"For {pluralize_noun(len(families), 'class')} with mostly one family, the "
                    "score applies only to new members of that family. Their folds separate only "
                    f"sequences below a higher identity: {format_list(families, 10, quoted=False)}."
                )
        return Clusters(np.unique(groups, return_inverse=True)[1], notes)

    def compute_nearest_identities(
        self, test_indices: ArrayLike, train_indices: ArrayLike
    ) -> NDArray[np.float64]:
        """Compute each test sample's highest identity to its top training candidates, or 0."""
        test_proteins = self._get_proteins(test_indices)
        train_proteins = self._get_proteins(train_indices)
        target_mask = self._mask_windows(train_proteins)

        def compute_max_identity(query: int) -> float:
            candidates = self._prefilter.find_candidates(query, target_mask, sensitive=True)
            targets = candidates[:NEAREST_CANDIDATE_COUNT]
            return self._get_identities(query, targets).max(initial=0.0)

        nearest = np.zeros(self._n_proteins)
        nearest[train_proteins] = 1.0
        queries = np.flatnonzero(self._mask_windows(test_proteins) & ~target_mask)
        identities = map_in_threads(compute_max_identity, queries.tolist(), self._n_jobs)
        np.maximum.at(nearest, self._protein_of_window[queries], identities)
        iter_pairs = self._peptide_index.iter_mutant_pairs
        for tested, _, mutant_identities in iter_pairs(test_proteins, train_proteins):
            np.maximum.at(nearest, tested, mutant_identities)
        for _, tested, mutant_identities in iter_pairs(train_proteins, test_proteins):
            np.maximum.at(nearest, tested, mutant_identities)
        return nearest[test_proteins]

    def _link_point_mutants(self, groups: Indices, proteins: Indices, identity: float) -> Indices:
        """Merge `groups`, which are protein indices, wherever they contain similar peptides."""
        clusters = np.arange(self._n_proteins)
        clusters[proteins] = groups
        distinct = np.unique(proteins)
        for first, second, identities in self._peptide_index.iter_mutant_pairs(distinct, distinct):
            is_linked = identities >= identity
            clusters = link_groups(clusters, first[is_linked], second[is_linked])
        return clusters[proteins]

    def _recluster_families(
        self, groups: Indices, proteins: Indices, labels: NDArray, identity: float
    ) -> tuple[Indices, list[str]]:
        """Raise the identity within each cluster that has most of a class, until none has."""
        groups = groups.copy()
        thresholds = np.full(len(groups), identity, dtype=np.float64)
        families = []
        for name in np.unique(labels):
            in_class = labels == name
            if len(family := _find_family(groups, proteins, in_class)) == 0:
                continue
            while len(family):
                is_member = groups == groups[family[0]]
                members = proteins[is_member]
                threshold = min(round(thresholds[family[0]] + FAMILY_IDENTITY_STEP, 6), 1.0)
                subclusters = members
                if threshold < 1:
                    subclusters = self._cluster_family(members, threshold)
                    subclusters = self._link_point_mutants(subclusters, members, threshold)
                groups[is_member] = groups.max() + 1 + subclusters
                thresholds[is_member] = threshold
                family = _find_family(groups, proteins, in_class)
            families.append(name)
        return groups, [
            f"{name} ({thresholds[labels == name].max() * 100:g}% identity)" for name in families
        ]

    def _cluster_family(self, proteins: Indices, identity: float) -> Indices:
        """Cluster one family by single linkage, from each window's most similar candidates."""
        window_mask = self._mask_windows(proteins)
        clusters = self._protein_of_window.copy()
        for query in np.flatnonzero(window_mask).tolist():
            target_mask = window_mask & (clusters != clusters[query])
            candidates = self._prefilter.find_candidates(query, target_mask, sensitive=False)
            while True:
                candidates = candidates[clusters[candidates] != clusters[query]]
                targets = candidates[:FAMILY_CANDIDATE_COUNT]
                # The top candidate often suffices, as in a library of point mutants.
                homologs = targets[:1][self._get_identities(query, targets[:1]) >= identity]
                if len(homologs) == 0:
                    homologs = targets[self._get_identities(query, targets) >= identity]
                if len(homologs) == 0:
                    break
                _merge_clusters(clusters, [query, *homologs])
        return clusters[np.searchsorted(self._protein_of_window, proteins)]

    def _get_identities(self, query: int, targets: Indices) -> NDArray[np.float64]:
        """Return the identities of `query` to `targets`, aligning only the uncached pairs."""
        cache = self._identity_cache.setdefault(query, {})
        if uncached := [target for target in targets.tolist() if target not in cache]:
            identities = self._aligner.compute_identities(query, np.array(uncached))
            cache.update(zip(uncached, identities, strict=True))
        return np.array([cache[target] for target in targets.tolist()])

    def _cluster_single_linkage(self, proteins: Indices, identity: float) -> Indices:
        """Label each of `proteins` with the lowest protein index in its cluster.

        Clusters only grow, so a thread that reads a stale label only aligns a redundant pair.
        """
        window_mask = self._mask_windows(proteins)
        clusters = self._protein_of_window.copy()
        merge_lock = threading.Lock()
        sensitive = identity < SENSITIVE_IDENTITY

        def merge_homologs(query: int, targets: Indices) -> None:
            targets = targets[clusters[targets] != clusters[query]]
            homologs = targets[self._aligner.compute_identities(query, targets) >= identity]
            if len(homologs):
                with merge_lock:
                    _merge_clusters(clusters, [query, *homologs])

        def link_to_earlier_windows(query: int) -> None:
            for limit in self._prefilter.get_posting_limits(query):
                target_mask = window_mask & (clusters != clusters[query])
                target_mask[query:] = False
                candidates = self._prefilter.find_candidates(query, target_mask, sensitive, limit)
                # One homolog joins a whole cluster, so align each cluster's top candidate first.
                top_ranks = np.unique(clusters[candidates], return_index=True)[1]
                merge_homologs(query, candidates[top_ranks])
                merge_homologs(query, np.delete(candidates, top_ranks))

        map_in_threads(link_to_earlier_windows, np.flatnonzero(window_mask).tolist(), self._n_jobs)
        return clusters[np.searchsorted(self._protein_of_window, proteins)]

    def _get_proteins(self, indices: ArrayLike) -> Indices:
        return self._protein_of_sample[np.asarray(indices, dtype=np.intp)]

    def _mask_windows(self, proteins: Indices) -> NDArray[np.bool_]:
        return np.isin(self._protein_of_window, proteins)


def check_sequence_count(sequences: Sequence[str]) -> None:
    """Raise HpoptError if `sequences` is empty, or too large to index."""
    if not sequences:
        raise HpoptError("There are no sequences to compare.")
    residue_count = sum(map(len, sequences))
    if len(sequences) > MAX_SEQUENCES or residue_count > MAX_RESIDUES:
        raise HpoptError(
            f"{len(sequences):,} distinct sequences of {residue_count:,} residues are too many to "
            f"cluster: the limits are {MAX_SEQUENCES:,} and {MAX_RESIDUES:,}. Give CD-HIT or "
            "MMseqs2 clusters as `groups`, with `validation: {identity: none}`."
        )


def _merge_clusters(clusters: Indices, members: list[int]) -> None:
    """Give the clusters of `members` the lowest of their labels, in place."""
    is_merged = np.zeros(len(clusters), dtype=bool)
    is_merged[clusters[members]] = True
    clusters[is_merged[clusters]] = is_merged.argmax()


def _split_windows(sequence: str) -> list[str]:
    """Split a sequence longer than `WINDOW_LENGTH` into windows that overlap by at least half."""
    last_start = len(sequence) - WINDOW_LENGTH
    if last_start <= 0:
        return [sequence]
    starts = np.linspace(0, last_start, math.ceil(2 * last_start / WINDOW_LENGTH) + 1, dtype=int)
    return [sequence[start : start + WINDOW_LENGTH] for start in starts]


def _find_family(groups: Indices, proteins: Indices, in_class: NDArray[np.bool_]) -> Indices:
    """Return a class's samples in its largest cluster, if they are most of it and not identical."""
    samples = np.flatnonzero(in_class)
    clusters, sizes = np.unique(groups[samples], return_counts=True)
    members = samples[groups[samples] == clusters[sizes.argmax()]]
    is_family = 2 * len(members) > len(samples) and np.ptp(proteins[members]) > 0
    return members if is_family else members[:0]


def _split_families_by_sequence(
    groups: Indices, proteins: Indices, labels: NDArray
) -> tuple[Indices, list[str]]:
    families = {name: _find_family(groups, proteins, labels == name) for name in np.unique(labels)}
    is_ungrouped = np.isin(proteins, proteins[np.concatenate(list(families.values()))])
    names = [f"{name} (100% identity)" for name, members in families.items() if len(members)]
    return np.where(is_ungrouped, -1 - proteins, groups), names
