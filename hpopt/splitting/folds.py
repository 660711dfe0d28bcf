"""Stratified folds and random splits that keep each group on one side."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hpopt.errors import HpoptError
from hpopt.utils.text import format_list, pluralize_noun
from hpopt.utils.validation import check_integer

Indices = NDArray[np.intp]
Seed = int | np.random.SeedSequence | np.random.Generator | None


def find_duplicate_groups(X: NDArray[np.float64] | sparse.csr_array) -> Indices | None:
    """Assign a group to each distinct row of `X`. Return None if all rows are distinct."""
    if isinstance(X, np.ndarray):
        keys = [row.tobytes() for row in _normalize_floats(X)]
    else:
        matrix = sparse.csr_array(X, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values = _normalize_floats(matrix.data)
        spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:], strict=True)
        keys = [matrix.indices[span].tobytes() + values[span].tobytes() for span in spans]
    group_of_key: dict[bytes, int] = {}
    groups = np.array([group_of_key.setdefault(key, len(group_of_key)) for key in keys], np.intp)
    return groups if len(group_of_key) < len(keys) else None


@overload
def merge_groups(first: ArrayLike, /, *groupings: ArrayLike | None) -> Indices: ...
@overload
def merge_groups(*groupings: ArrayLike | None) -> Indices | None: ...
def merge_groups(*groupings: ArrayLike | None) -> Indices | None:
    """Compute the finest grouping that splits no group of any of `groupings`."""
    encoded = [_encode_labels(groups) for groups in groupings if groups is not None]
    if not encoded:
        return None
    n_samples = len(encoded[0])
    first_members = [np.unique(codes, return_index=True)[1][codes] for codes in encoded]
    samples = np.arange(n_samples)
    return link_groups(samples, np.tile(samples, len(encoded)), np.concatenate(first_members))


def link_groups(groups: Indices, first: Indices, second: Indices) -> Indices:
    """Merge the groups of samples `first[i]` and `second[i]`. Groups are below `len(groups)`."""
    edges = (groups[first], groups[second])
    graph = sparse.coo_array((np.ones(len(first)), edges), shape=(len(groups), len(groups)))
    return connected_components(graph, directed=False)[1].astype(np.intp)[groups]


def make_stratified_folds(
    y: ArrayLike, groups: ArrayLike | None, n_folds: int, seed: Seed
) -> list[tuple[Indices, Indices]]:
    """Return the (train, test) indices of each fold.

    In decreasing order of size, each group goes to the fold with the fewest samples of its
    classes. Ungrouped samples then balance the folds. Empty folds are filled first.
    """
    check_integer("folds", n_folds, 2)
    classes, group_of = _encode_classes_and_groups(y, groups, n_folds, f"{n_folds} folds")
    rng = np.random.default_rng(seed)
    class_sizes = np.bincount(classes)
    group_sizes = np.bincount(group_of)
    counts = np.zeros((n_folds, len(class_sizes)), dtype=np.intp)
    fold_of = np.empty_like(classes)

    members = list_members(group_of)
    shuffled = rng.permutation(np.flatnonzero(group_sizes > 1))
    for group in shuffled[np.argsort(-group_sizes[shuffled], kind="stable")]:
        class_counts = np.bincount(classes[members[group]], minlength=len(class_sizes))
        # The cost is in fractions of each class, so that rare classes have equal weight.
        costs = counts @ (class_counts / class_sizes**2)
        fold = np.lexsort((counts.sum(axis=1), costs))[0]
        counts[fold] += class_counts
        fold_of[members[group]] = fold

    for class_index, samples in enumerate(list_members(classes)):
        singletons = rng.permutation(samples[group_sizes[group_of[samples]] == 1])
        folds_by_size = np.argsort(counts.sum(axis=1), kind="stable")
        # A slot's level is the fold's count of this class before the slot is filled.
        slot_levels = counts[folds_by_size, class_index, None] + np.arange(len(singletons))
        slots = np.argsort(slot_levels, axis=None, kind="stable")[: len(singletons)]
        fold_of[singletons] = folds_by_size[slots // max(len(singletons), 1)]
        counts[:, class_index] += np.bincount(fold_of[singletons], minlength=n_folds)
    return [(np.flatnonzero(fold_of != f), np.flatnonzero(fold_of == f)) for f in range(n_folds)]


def make_random_split(
    y: ArrayLike, groups: ArrayLike | None, n_train: int, seed: Seed
) -> tuple[Indices, Indices]:
    """Return stratified (train, test) indices, as near to `n_train` as whole groups allow."""
    classes, group_of = _encode_classes_and_groups(y, groups, 2, "A training and a test set")
    check_integer("train_size", n_train, 1, len(classes) - 1)
    rng = np.random.default_rng(seed)
    _, first_members, sizes = np.unique(group_of, return_index=True, return_counts=True)

    # Each class's groups are spread over (0, 1), so that any prefix of the queue is stratified.
    quantiles = np.empty(len(sizes))
    for class_groups in list_members(_encode_labels(classes[first_members])):
        shuffled = rng.permutation(class_groups)
        midpoints = np.cumsum(sizes[shuffled]) - sizes[shuffled] / 2
        quantiles[shuffled] = midpoints / sizes[shuffled].sum()
        quantiles[shuffled[0]] = 0  # every class is trained on
    queue = np.lexsort((rng.random(len(sizes)), quantiles))

    train_groups = queue[:1].tolist()
    train_count = sizes[queue[0]]
    for group in queue[1:]:
        if train_count + sizes[group] / 2 <= n_train and len(train_groups) < len(queue) - 1:
            train_groups.append(group)
            train_count += sizes[group]
    is_train = np.isin(group_of, train_groups)
    return np.flatnonzero(is_train), np.flatnonzero(~is_train)


def describe_rare_classes(y: ArrayLike, groups: ArrayLike | None, n_folds: int) -> str | None:
    """Name the classes that have too few rows, or groups, to be tested in every fold."""
    names, classes = np.unique(np.asarray(y), return_inverse=True)
    group_of = np.arange(len(classes)) if groups is None else _encode_labels(groups)
    counts = np.bincount(np.unique(group_of * len(names) + classes) % len(names))
    rare = [index for index in np.argsort(counts, kind="stable") if counts[index] < n_folds]
    if not rare:
        return None
    unit = "row" if groups is None else "group"
    items = [f"{names[index]} ({pluralize_noun(counts[index], unit)})" for index in rare]
    note = f"Too rare to be tested in each of {n_folds} folds: {format_list(items, 5, False)}."
    if counts[rare[0]] == 1:
        note += f" A class with one {unit} is missing from training when it is tested."
    return note


def _normalize_floats(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give equal values equal bytes: one NaN bit pattern, and no negative zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0)


def _encode_labels(values: ArrayLike) -> Indices:
    return np.unique(np.asarray(values), return_inverse=True)[1]


def list_members(codes: Indices) -> list[Indices]:
    """List the indices at which `codes` is 0, 1 and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _encode_classes_and_groups(
    y: ArrayLike, groups: ArrayLike | None, min_groups: int, subject: str
) -> tuple[Indices, Indices]:
    classes = _encode_labels(y)
    group_of = np.arange(len(classes)) if groups is None else _encode_labels(groups)
    if len(group_of) != len(classes):
        raise HpoptError(f"Got {len(classes)} rows but {len(group_of)} group labels.")
    if (n_groups := group_of.max(initial=-1) + 1) < min_groups:
        unit = "rows" if groups is None else "groups of related rows"
        raise HpoptError(
            f"{subject} need at least {min_groups} {unit}, got {n_groups}. "
            "Use fewer folds or more data."
        )
    return classes, group_of
