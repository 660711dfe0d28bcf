"""FASTA: `>id label=CLASS`, then the sequence on any number of lines."""

import re
from collections.abc import Iterator

from hpopt.data.formats.records import PREAMBLE, make_record_table, read_records
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable

SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".fsa", ".pep")


def matches_format(source: SourceFile) -> bool:
    return bool(re.match(PREAMBLE + ">", source.text_prefix))


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    for line_numbers, headers, bodies in read_records(source):
        yield make_record_table(source, line_numbers, headers, list(map(_parse_sequence, bodies)))


def _parse_sequence(body: str) -> str:
    if ";" in body or "#" in body:
        body = re.sub(r"(?m)^[;#].*", "", body)
    return body.replace("\n", "")
