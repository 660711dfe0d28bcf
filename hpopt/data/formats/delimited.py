"""Text tables, separated by commas, semicolons, tabs, bars or runs of whitespace."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

lazy from clevercsv import Detector

from hpopt.data.formats.grid import NumberedRow, parse_grid
from hpopt.data.number_parsing import is_number
from hpopt.data.source import MAX_LINE_LENGTH, SourceFile
from hpopt.data.table import RawTable
from hpopt.errors import HpoptError

SUFFIXES = (".csv", ".tsv", ".tab")
_SEPARATORS = "\t;,|"
_SEPARATOR_BY_FORMAT = {"tsv": "\t", "whitespace": " "}
_WHITESPACE_FIELD = re.compile(r'"[^"]*"|\S+')
_TSV_CELL = r'(?: *+"(?:[^"]|"")*+" *+|(?! *")[^\t]*+)'
_VALID_TSV_LINE = re.compile(rf"{_TSV_CELL}(?:\t{_TSV_CELL})*+\n?")


def matches_format(source: SourceFile) -> bool:
    return False  # any text could be a table, so this is the fallback format


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    sample = [line for line in source.text_prefix.split("\n") if line.strip()][:30]
    separator = _SEPARATOR_BY_FORMAT.get(source.format or "") or _detect_separator(sample)
    lines: Iterable[str] = source.iter_lines()
    if separator == " ":
        lines = (line.replace("\t", " ").lstrip(" ") for line in lines)
    elif separator == "\t":
        lines = _escape_literal_quotes(lines)
    yield from parse_grid(source.name, "line", _split_rows(lines, separator, source.name), [])


def _detect_separator(lines: list[str]) -> str:
    # A separator is on nearly every line. Usually only one candidate is.
    candidates = [
        separator
        for separator in _SEPARATORS
        if sum(separator in line for line in lines) >= len(lines) / 2
    ]
    if candidates in ([], ["\t"]) and _is_whitespace_separated(lines, bool(candidates)):
        return " "
    if len(candidates) < 2 or candidates[0] == "\t":
        return next(iter(candidates), ",")
    dialect = Detector().detect("\n".join(lines), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _is_whitespace_separated(lines: list[str], has_tabs: bool) -> bool:
    field_counts = Counter(len(_WHITESPACE_FIELD.findall(line)) for line in lines)
    n_fields, n_lines = max(field_counts.items(), key=lambda item: item[1], default=(0, 0))
    if n_fields < 2 or n_lines < min(0.8 * len(lines), len(lines) - 1):
        return False
    if not has_tabs:
        return True
    # Tabs may be mere padding: their number varies, or a cell between them has several numbers.
    is_ragged = len({line.rstrip().count("\t") for line in lines}) > 1
    words = lines[-1].partition("\t")[0].split()
    return (is_ragged and len(field_counts) == 1) or (len(words) > 3 and all(map(is_number, words)))


def _escape_literal_quotes(lines: Iterable[str]) -> Iterator[str]:
    """Quote the cells of a TSV line in which a leading quote is text, as in `"Big" protein`."""
    is_in_cell = False  # of several lines
    for line, next_line in pairwise(chain(lines, [""])):
        if '"' in line:
            # If the next line is a complete row, an open quote does not continue there.
            is_complete = not next_line.strip() or 0 < line.count("\t") == next_line.count("\t")
            has_odd_quotes = line.count('"') % 2 == 1
            if is_in_cell:
                is_in_cell = not has_odd_quotes
            elif not _VALID_TSV_LINE.fullmatch(line.rstrip("\n")):
                is_in_cell = has_odd_quotes and not is_complete
                if not is_in_cell:
                    cells = line.rstrip("\n").replace('"', '""').split("\t")
                    line = "\t".join(f'"{cell}"' for cell in cells)
        yield line


def _split_rows(lines: Iterable[str], separator: str, file_name: str) -> Iterator[NumberedRow]:
    # The limit is global, and its default of 131,072 characters excludes long sequences.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    lines = (line.rstrip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            is_excel_hint = line_number == 1 and re.fullmatch("sep=.?", "".join(cells))
            if not is_excel_hint:
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise HpoptError(
            f"{file_name}, line {line_number}: cannot split the row into cells ({error}). "
            'Check that each " that opens a cell is closed at its end.'
        ) from None
