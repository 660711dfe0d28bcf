"""A table with exact values for CSV and formatted values for reading."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from hpopt.report import latex
from hpopt.report.formats import truncate_text
from hpopt.utils.csv_output import write_csv

type Layout = Literal["full_width", "half_width", "collapsed", "file_only"]

MEAN_STD_FIELDS = ("mean", "sd")
INTERVAL_FIELDS = ("low", "high")
_MAX_CELL_LENGTH = 400
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Column:
    header: str
    formatter: Callable[[Any], str] | None = None
    """Formats a numeric cell. None for a text column."""
    fields: tuple[str, ...] = ()
    """The names of a tuple cell's items. Each has its own column in CSV."""

    def format_cell(self, cell: Any) -> str:
        if cell is None:
            return "–"
        return truncate_text((self.formatter or str)(cell), _MAX_CELL_LENGTH)


@dataclass(frozen=True, repr=False)
class Table:
    """One table of a report.

    Attributes
    ----------
    name, title, caption : str
    columns : list of Column
    rows : list of lists
        Exact values. None is a missing value.
    layout : {"full_width", "half_width", "collapsed", "file_only"}
        How the HTML page shows it.
    highlighted_row : int or None
    """

    name: str
    title: str
    caption: str
    columns: list[Column]
    rows: list[list[Any]]
    layout: Layout = "full_width"
    highlighted_row: int | None = None

    def drop_empty_columns(self) -> Self:
        """Return a copy without the columns in which every value is missing."""
        indices = [
            index
            for index in range(len(self.columns))
            if any(row[index] is not None for row in self.rows)
        ]
        columns = [self.columns[index] for index in indices]
        rows = [[row[index] for index in indices] for row in self.rows]
        return replace(self, columns=columns, rows=rows)

    def format_rows(self, max_rows: int | None = None) -> list[list[str]]:
        """Return the formatted cells of the first `max_rows` rows."""
        return [
            [column.format_cell(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.rows[:max_rows]
        ]

    def records(self) -> list[dict[str, Any]]:
        """Return the exact values as one dict per row, as `pandas.DataFrame` accepts them."""
        headers = self._flatten_headers()
        return [dict(zip(headers, self._flatten_row(row), strict=True)) for row in self.rows]

    def to_csv(self) -> str:
        """Return the exact values as CSV."""
        stream = io.StringIO()
        rows = (list(self._flatten_row(row)) for row in self.rows)
        write_csv(stream, self._flatten_headers(), rows)
        return stream.getvalue()

    def to_markdown(self) -> str:
        """Return the title, formatted values and caption as Markdown."""
        headers = [_escape_markdown(column.header) for column in self.columns]
        alignments = ["---:" if column.formatter else "---" for column in self.columns]
        rows = [[_escape_markdown(text) for text in row] for row in self.format_rows()]
        body = "\n".join(f"| {' | '.join(cells)} |" for cells in [headers, alignments, *rows])
        return f"### {_escape_markdown(self.title)}\n\n{body}\n\n{_escape_markdown(self.caption)}\n"

    def to_latex(self) -> str:
        """Return the formatted values as LaTeX, for the booktabs and graphicx packages."""
        is_numeric = [column.formatter is not None for column in self.columns]
        header = [column.header for column in self.columns]
        lines = latex.format_table(self.title, self.caption, is_numeric, header, self.format_rows())
        return "\n".join(lines) + "\n"

    __repr__ = _repr_markdown_ = to_markdown

    def _flatten_headers(self) -> list[str]:
        return [
            f"{column.header} {field}" if field else column.header
            for column in self.columns
            for field in column.fields or [""]
        ]

    def _flatten_row(self, row: Sequence[Any]) -> Iterator[Any]:
        for column, cell in zip(self.columns, row, strict=True):
            if column.fields:
                yield from cell or [None] * len(column.fields)
            else:
                yield cell


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", truncate_text(text, len(text)))
