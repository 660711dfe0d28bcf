"""Convert a column of dates, times or numbers to sortable values."""

import re
from datetime import UTC, datetime

import numpy as np
lazy from dateutil import parser as date_parser

from hpopt.data.number_parsing import (
    detect_decimal_mark,
    is_missing,
    is_number,
    parse_number,
    parse_plain_column,
)
from hpopt.data.table import RawTable
from hpopt.errors import HpoptError

_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{2,4}|\d\d?[ -][a-z]{3,9}\.?[ -]\d{2,4}"
    r"|\d{4}年\d\d?月\d\d?日|[a-z]{3,9}\.? \d\d?,? \d{4}|\d\d?:\d\d(?::\d\d)?)(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}")
_QUARTER = re.compile(r"^(\d{4})[ -]?Q([1-4])$")
_YEARS_PER_UNIT = {"month": 1 / 13, "day": 1 / (13 * 32), "hour": 1 / (13 * 32 * 25)}
_DEFAULT_DATE = datetime(2000, 1, 1)  # supplies the fields that a cell omits


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell) or _QUARTER.match(cell))


def is_sorted(values: np.ndarray) -> bool:
    differences = np.diff(values[~np.isnan(values)])
    return bool((differences >= 0).all() or (differences <= 0).all())


def parse_time_column(table: RawTable, name: str) -> np.ndarray:
    """Return numbers as they are and dates as POSIX seconds, with NaN for missing values."""
    cells = table.get_cells(name)
    distinct_cells = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    if all(map(is_number, distinct_cells)):
        mark = detect_decimal_mark(table, [name], None) or "."
        times = np.array([parse_number(cell, mark) for cell in cells], dtype=float)
        return times + _compute_year_fractions(table) if name.lower() == "year" else times

    def parse_dates(is_day_first: bool) -> np.ndarray:
        seconds_by_cell = {}
        for cell in distinct_cells:
            try:
                seconds_by_cell[cell] = _parse_date(cell, is_day_first)
            except ValueError, OverflowError:
                raise HpoptError(
                    f"{table.format_location(cells.index(cell))}: {cell[:60]!r} in the time column "
                    f"{name!r} is not a date. Write it as YYYY-MM-DD."
                ) from None
        return np.array([seconds_by_cell.get(cell, np.nan) for cell in cells])

    matches = [match for match in map(_DAY_AND_MONTH.match, distinct_cells) if match]
    is_day_first = any(int(match[1]) > 12 for match in matches)
    is_month_first = any(int(match[2]) > 12 for match in matches)
    if not matches or is_day_first != is_month_first:
        return parse_dates(is_day_first)
    if not is_day_first:  # both orders parse; accept one under which the file is chronological
        for times in map(parse_dates, (True, False)):
            if is_sorted(times):
                return times
    raise HpoptError(
        f"{table.name}: the order of day and month in the time column {name!r} is ambiguous, as "
        f"in {matches[0][0]!r}. Write the dates as YYYY-MM-DD."
    )


def read_times(table: RawTable, name: str, is_required: bool) -> tuple[np.ndarray, list[str]]:
    """Return finite times and notes. Unless `is_required`, fill gaps from neighboring rows."""
    times = parse_time_column(table, name)
    is_known = np.isfinite(times)
    if is_known.all():
        return times, []
    location = table.format_location(int(is_known.argmin()))
    if is_required or not is_known.any():
        raise HpoptError(
            f"{location}: the time column {name!r} is empty. Complete or remove the row."
        )
    indices = np.maximum.accumulate(np.where(is_known, np.arange(len(times)), is_known.argmax()))
    return times[indices], [f"Rows with no {name!r}, such as {location}, take a neighbor's time."]


def _compute_year_fractions(table: RawTable) -> np.ndarray:
    """Order the rows of a year by the columns of a date that is split into its fields."""
    fractions = np.zeros(len(table))
    for unit, years in _YEARS_PER_UNIT.items():
        name = table.find_column(unit)
        if name is None or (values := parse_plain_column(table, name)) is None:
            break
        fractions += np.nan_to_num(values) * years
    return fractions


def _parse_date(cell: str, is_day_first: bool) -> float:
    cell = _QUARTER.sub(lambda match: f"{match[1]}-{3 * int(match[2]) - 2:02}-01", cell)
    cell = re.sub("[年月]", "-", cell).replace("日", "")
    try:
        date = datetime.fromisoformat(cell)
    except ValueError:
        is_day_first = is_day_first and bool(_DAY_AND_MONTH.match(cell))
        date = date_parser.parse(cell, default=_DEFAULT_DATE, dayfirst=is_day_first, ignoretz=True)
    return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
