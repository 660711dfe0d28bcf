"""Parsers for the cluster files of CD-HIT and MMseqs2."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hpopt.errors import HpoptError
from hpopt.splitting.folds import merge_groups
from hpopt.utils.text import format_list

_CD_HIT_MEMBER = re.compile(r"\d+\s+\d+(?:aa|nt), >(\S+).*\.\.\. ")
_CD_HIT_ID_LENGTH = 19  # CD-HIT's default truncation
# MMseqs2 shortens a database identifier, such as gi|4|ref|NP_1.1|, to one of its fields.
_DATABASE_ID = re.compile(r"(?:cl|sp|tr|gb|ref|pdb|bbs|lcl|pir|prf|gnl|pat|gi)\|")
_ACCESSION_FIELDS = {"pir": 2, "prf": 2, "gnl": 2, "pat": 2, "gi": 3}
_PDB_ENTRY = re.compile(r"\d[A-Za-z0-9]{3}")
NumberedLine = tuple[int, str]


def parse_clusters(text: str, file_name: str) -> dict[str, str]:
    """Map each sequence id to its cluster, from a CD-HIT .clstr or MMseqs2 _cluster.tsv file."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not lines:
        raise HpoptError(f"{file_name} contains no clusters.")
    is_cd_hit = lines[0][1].startswith(">Cluster")
    parse_members = _parse_cd_hit if is_cd_hit else _parse_mmseqs
    first_occurrences: dict[str, tuple[str, int]] = {}
    entries = list(parse_members(lines, file_name))
    for line_number, member, cluster in entries:
        first_cluster, first_line = first_occurrences.setdefault(member, (cluster, line_number))
        if first_cluster != cluster and (is_cd_hit or not _PDB_ENTRY.fullmatch(member)):
            remedy = " Run cd-hit with -d 0, which does not truncate ids." if is_cd_hit else ""
            raise HpoptError(
                f"{file_name}, lines {first_line} and {line_number}: "
                f"{member!r} is in two clusters.{remedy}"
            )
    # MMseqs2 gives all chains of a PDB entry one id, so their clusters must be merged.
    members = [member for _, member, _ in entries]
    clusters = [cluster for _, _, cluster in entries]
    groups = merge_groups(members, clusters)
    names = dict(zip(groups, clusters, strict=True))
    return {member: names[group] for member, group in zip(members, groups, strict=True)}


def match_clusters(ids: Sequence[str], clusters: Mapping[str, str], file_name: str) -> list[str]:
    """Look up each id's cluster, also under the shortened ids that CD-HIT and MMseqs2 write."""
    keys = [next((key for key in _list_aliases(name) if key in clusters), None) for name in ids]
    if unmatched := [name for name, key in zip(ids, keys, strict=True) if key is None]:
        raise HpoptError(
            f"{file_name} does not list {len(unmatched):,} of the {len(ids):,} sequence ids: "
            f"{format_list(unmatched, 3)}. It has ids such as {format_list(clusters, 3)}. "
            "Cluster all of the sequences, with the same ids."
        )
    return [clusters[key] for key in keys if key is not None]


def _list_aliases(name: str) -> list[str]:
    """List the forms in which a cluster file can contain an id, the most specific first."""
    aliases = [name, name[:_CD_HIT_ID_LENGTH]]
    if _DATABASE_ID.match(name):
        fields = name.rstrip("|").split("|")
        aliases.append(fields[min(_ACCESSION_FIELDS.get(fields[0], 1), len(fields) - 1)])
        if fields[0] in ("sp", "tr"):
            aliases += fields[2:]  # the UniProt entry name
    return aliases


def _parse_cd_hit(lines: list[NumberedLine], file_name: str) -> Iterator[tuple[int, str, str]]:
    cluster = ""
    for line_number, line in lines:
        if line.startswith(">Cluster"):
            cluster = line[1:]
        elif member := _CD_HIT_MEMBER.match(line):
            yield line_number, member[1], cluster
        else:
            raise HpoptError(
                f"{file_name}, line {line_number}: expected a CD-HIT member such as "
                f"'0 120aa, >P12345... *', got {line[:60]!r}."
            )


def _parse_mmseqs(lines: list[NumberedLine], file_name: str) -> Iterator[tuple[int, str, str]]:
    for line_number, line in lines:
        fields = line.split("\t")
        if len(fields) != 2:
            raise HpoptError(
                f"{file_name}, line {line_number}: expected a cluster, a tab and a sequence id "
                f"(the MMseqs2 format), got {line[:60]!r}. CD-HIT .clstr files are also supported."
            )
        yield line_number, fields[1].strip(), fields[0].strip()
