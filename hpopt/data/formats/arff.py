"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from itertools import batched, chain

import arff

from hpopt.data.memory_budget import BYTES_PER_CELL
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable, format_cell, make_text_array
from hpopt.errors import HpoptError

SUFFIXES = (".arff",)
_SCALAR_TYPE = re.compile(
    r"""(@attribute\s+(?:'[^']*'|"[^"]*"|[^\s{]+))\s+(?:numeric|real|integer|string|date)\b.*""",
    re.IGNORECASE,
)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"({_QUOTED})|(?:^|\s)%.*")
_TABS = re.compile(rf"({_QUOTED})|( *[\t,][\t ]*)")
_WEIGHT = re.compile(r"(?<=[^,\s])\s*,?\s*\{\s*[\d.eE+-]+\s*\}$")
_PARSER_ERRORS = (arff.ArffException, ValueError, IndexError)


def matches_format(source: SourceFile) -> bool:
    return bool(re.match(r"(?:\s|%.*\n)*@relation", source.text_prefix, re.IGNORECASE))


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    lines = _LineReader(source)
    header = lines.read_header()
    try:
        content = arff.load(lines.replay_header(header), return_type=arff.DENSE_GEN)
    except _PARSER_ERRORS as error:
        raise HpoptError(
            f"{source.name}, line {lines.line_number}: {_describe_error(error, lines.text)}"
        ) from None
    names = [name for name, _ in content["attributes"]]
    nominal = frozenset(name for name, kind in content["attributes"] if kind != "STRING")
    rows = _parse_rows(lines, header, len(names))
    for block in batched(rows, max(256, 2**18 // len(names)), strict=False):
        line_numbers, cells, problems = map(list, zip(*block, strict=True))
        columns = dict(zip(names, make_text_array(cells).T, strict=True))
        # Weka's target is the last attribute.
        table = RawTable(
            [source.name] * len(block),
            line_numbers,
            columns,
            label_column=names[-1],
            nominal_columns=nominal,
        )
        if lines.has_weights:
            table.notes.append(f"{source.name} has instance weights, which are not used.")
        for row, problem in enumerate(problems):
            if problem:
                table.reject_row(row, problem)
        yield table


class _LineReader:
    """Count lines, and rewrite what Weka accepts but the parser does not."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._numbered_lines = enumerate(source.iter_lines(), 1)
        self.line_number = 0
        self.text = ""
        self.has_weights = False

    def read_header(self) -> list[str]:
        """Read up to @data, and redeclare numeric and date attributes as strings.

        The parser does not support dates, and would round a number in an integer attribute.
        """
        header = []
        for line in self._iter_lines():
            self._source.budget.reserve_bytes(BYTES_PER_CELL + len(line), self._source.name)
            line = _SCALAR_TYPE.sub(r"\1 string", line.replace("\t", " "))
            header.append(re.sub(r"^([^{]*[^\s{])\{", r"\1 {", line))
            if line.lower().startswith("@data"):
                break
        return header

    def replay_header(self, header: list[str]) -> Iterator[str]:
        for self.line_number, self.text in enumerate(header, 1):
            yield self.text

    def iter_data_lines(self) -> Iterator[str]:
        for line in self._iter_lines():
            if line.endswith("}"):
                line, n_weights = _WEIGHT.subn("", line)
                self.has_weights |= bool(n_weights)
            if "\t" in line and line.startswith("{"):
                line = line.replace("\t", " ")
            elif "\t" in line:
                line = _TABS.sub(lambda match: match[1] or ",", re.sub(r"\t+ *,", ",", line))
            yield line

    def _iter_lines(self) -> Iterator[str]:
        for line_number, line in self._numbered_lines:
            self.line_number = line_number
            self.text = line.strip()
            yield _COMMENT.sub(r"\1", self.text).strip() if "%" in line else self.text


def _parse_rows(
    lines: _LineReader, header: list[str], n_columns: int
) -> Iterator[tuple[int, list[str], str | None]]:
    """Yield (line number, cells, problem). An error ends the parser, so it is then restarted."""
    while True:
        try:
            content = arff.load(chain(header, lines.iter_data_lines()), return_type=arff.DENSE_GEN)
            for row in content["data"]:
                yield lines.line_number, list(map(format_cell, row)), None
            return
        except HpoptError:
            raise
        except _PARSER_ERRORS as error:
            yield lines.line_number, [""] * n_columns, _describe_error(error, lines.text)


def _describe_error(error: Exception, line: str) -> str:
    if isinstance(error, arff.BadNominalValue):
        problem = "a value is not among those that its @attribute declares"
    elif isinstance(error, arff.BadDataFormat):
        problem = "the row does not have one value for each @attribute"
    elif isinstance(error, arff.BadAttributeName):
        problem = "two attributes have the same name"
    else:
        problem = "expected ARFF's @relation, @attribute lines, @data and rows, in that order"
    return f"{problem}: {line[:80]!r}."
