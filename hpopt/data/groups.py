"""Groups of rows that must stay in one fold, from a column or a CD-HIT or MMseqs2 cluster file."""

from pathlib import Path
from typing import Any

import numpy as np

from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable
from hpopt.errors import HpoptError
from hpopt.proteins.clusters_file import match_clusters, parse_clusters
from hpopt.utils.text import pluralize_noun


def find_group_column(table: RawTable, groups: Any) -> str | None:
    """Return the column that the option `groups` names, or None if it names a file or nothing."""
    if groups is None or groups is False:
        return None
    if not isinstance(groups, str | Path):
        raise HpoptError(
            f"groups must be a column name or a cluster file's path, got {groups!r:.60}."
        )
    if column := table.find_column(str(groups)):
        return column
    path = Path(groups)
    is_path = path.exists() or path.suffix or len(path.parts) > 1
    return None if is_path else table.require_column(groups, "groups")


def read_group_column(table: RawTable, name: str) -> list[str] | None:
    """Return each row's group ("" if it has none), or None if the table lacks the column."""
    column = table.find_column(name)
    return table.get_categories(column) if column else None


def read_clusters(
    path: Path, ids_by_file: list[list[str]], budget: MemoryBudget
) -> list[list[str] | None]:
    """Return the clusters of the training ids and, if the file lists any of them, the test ids."""
    source = SourceFile(path.expanduser(), budget)
    source.reserve_text()
    with source.open_text() as stream:
        cluster_by_id = parse_clusters(stream.read(), source.name)
    train_ids, *test_ids = ids_by_file
    clusters: list[list[str] | None] = [match_clusters(train_ids, cluster_by_id, source.name)]
    for ids in test_ids:
        try:
            clusters.append(match_clusters(ids, cluster_by_id, source.name))
        except HpoptError:
            if not cluster_by_id.keys().isdisjoint(set(ids) - set(train_ids)):
                raise
            clusters.append(None)  # only the training file was clustered
    return clusters


def encode_groups(
    names_by_file: list[list[str] | None], origin: str
) -> tuple[list[np.ndarray | None], str]:
    """Number the groups of all files together, and describe them. A blank name is a new group."""
    number_by_key: dict[str | tuple[int, int], int] = {}
    groups: list[np.ndarray | None] = []
    for file_index, names in enumerate(names_by_file):
        keys = [name or (file_index, row) for row, name in enumerate(names or ())]
        numbers = [number_by_key.setdefault(key, len(number_by_key)) for key in keys]
        groups.append(None if names is None else np.array(numbers))
    note = f"{pluralize_noun(len(number_by_key), 'group')} from {origin}; each stays in one fold."
    if n_ungrouped := sum(names.count("") for names in names_by_file if names):
        note += (
            f" That includes one for each of {pluralize_noun(n_ungrouped, 'row')} with no group."
        )
    if None in names_by_file:
        note += " The test rows have no groups."
    return groups, note
