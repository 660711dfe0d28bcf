"""Split the text of FASTA and PIR files into records.

Biopython's parsers give no line numbers, and reject comments and PIR's annotation lines.
"""

import re
from collections.abc import Iterator

from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable
from hpopt.errors import HpoptError

PREAMBLE = r"(?:[^\S\n]*(?:(?:[;#!]|C;).*)?\n)*[^\S\n]*"  # blank lines and comments
_BLOCK_CHARACTERS = 2**20


def read_records(source: SourceFile) -> Iterator[tuple[list[int], list[str], list[str]]]:
    """Yield blocks of records as (line numbers, headers, bodies)."""
    with source.open_text() as stream:
        text = stream.read(_BLOCK_CHARACTERS)
        start = re.match(PREAMBLE, text).end()  # type: ignore[union-attr]
        line = 1 + text.count("\n", 0, start)
        if not text.startswith(">", start):
            first_line = text[start : start + 40].partition("\n")[0]
            raise HpoptError(
                f"{source.name}, line {line}: expected a header that starts with >, got "
                f"{first_line!r}."
            )
        is_at_end = False
        while not is_at_end:
            source.check_line_length(len(text) - start)
            chunk = stream.read(max(_BLOCK_CHARACTERS, len(text) - start))
            is_at_end = not chunk
            text = text[start:] + (chunk or "\n>")  # a sentinel header ends the last record
            text = text.replace("\x01", " ")  # NCBI's separator of titles
            start = 0
            line_numbers, headers, bodies = [], [], []
            while (body := text.find("\n", start)) > 0 and (end := _find_header(text, body)) > 0:
                line_numbers.append(line)
                headers.append(text[start + 1 : body])
                bodies.append(text[body + 1 : end])
                line += text.count("\n", body, end)
                start = end
            yield line_numbers, headers, bodies


def _find_header(text: str, start: int) -> int:
    """Return the next header's offset, or 0. Searching for one character is ten times faster."""
    end = text.find(">", start)
    return end if end > 0 and text[end - 1] == "\n" else text.find("\n>", start) + 1


def make_record_table(
    source: SourceFile, line_numbers: list[int], headers: list[str], sequences: list[str]
) -> RawTable:
    ids = [(header.split(None, 1) or [""])[0] for header in headers]
    columns = {"id": ids, "sequence": sequences}
    table = RawTable([source.name] * len(ids), line_numbers, columns, headers=headers)
    for row in [row for row, record_id in enumerate(ids) if not record_id]:
        table.reject_row(row, "the header has no id after its >.")
    return table
