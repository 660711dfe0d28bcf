"""Formatting of scores, numbers, parameters and names."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from hpopt.metrics import get_scorer_info
from hpopt.trials import Params
from hpopt.utils.text import format_list

type Interval = tuple[float, float]


class MeanStd(NamedTuple):
    mean: float
    std: float | None
    """The sample standard deviation, or None for a single value."""


class ScoreFormatter:
    """Formats the values of one scorer, as percentages where that is the convention."""

    def __init__(self, scoring: str, significant_digits: int = 4) -> None:
        self._scoring = scoring
        self._significant_digits = significant_digits

    @property
    def label(self) -> str:
        return get_scorer_info(self._scoring).label

    @property
    def is_percentage(self) -> bool:
        return get_scorer_info(self._scoring).is_percentage

    def format_value(self, value: float) -> str:
        """Format a score without its unit."""
        if self.is_percentage:
            return f"{100 * value:z.1f}"
        if get_scorer_info(self._scoring).bounds[1] == 1 and abs(value) < 10:
            return f"{value:z.4f}"
        return format_significant(value, self._significant_digits)

    def format_score(self, value: float) -> str:
        return self.format_value(value) + ("%" if self.is_percentage else "")

    def format_difference(self, value: float) -> str:
        text = self.format_value(value)
        return text if text.startswith("-") else f"+{text}"

    def format_mean_std(self, value: MeanStd) -> str:
        mean = self.format_score(value.mean)
        return mean if value.std is None else f"{mean} ± {self.format_value(value.std)}"

    def format_interval(self, interval: Interval) -> str:
        return f"{self.format_value(interval[0])} to {self.format_score(interval[1])}"


PERCENT_FORMATTER = ScoreFormatter("accuracy")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def format_number(value: float) -> str:
    """Format three significant digits, with no exponent on large values."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_significant(value: float, digits: int = 4) -> str:
    """Format a value of any magnitude with at least `digits` significant digits."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:z#.{digits}g}"


def format_p_value(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_param(value: Any) -> str:
    if is_number(value) and not isinstance(value, Integral):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
    return str(value)


def format_params(params: Params, subset_names: Sequence[str] = ()) -> str:
    """Format `params` on one line, with only the size of each value in `subset_names`."""
    return ", ".join(
        f"{name} = {len(value)} selected"
        if name in subset_names
        else f"{name} = {format_param(value)}"
        for name, value in params.items()
    )


def join_names(names: Iterable[str], limit: int = 8) -> str:
    """Join names for a sentence, as in "a, b and c"."""
    return format_list(names, limit, quoted=False, last_separator=" and ")


def truncate_text(text: str, max_length: int) -> str:
    """Make `text` one printable line. The middle is dropped, because variants differ at the end."""
    if len(text) > max_length:
        head_length = max_length // 2
        text = f"{text[:head_length]}…{text[head_length + 1 - max_length :]}"
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)
