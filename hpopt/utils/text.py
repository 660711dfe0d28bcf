"""Formatting of names, counts and lists for messages."""

import re
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches


def find_nearest_name(name: str, valid_names: Iterable[str]) -> str | None:
    """Return the valid name of which `name` is a likely misspelling, if there is one."""
    by_lower_case = {option.lower(): option for option in valid_names}
    anagrams = [option for option in by_lower_case if sorted(option) == sorted(name.lower())]
    matches = anagrams or get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the valid name nearest to `name`, or else with all valid names."""
    valid_names = list(dict.fromkeys(valid_names))
    if nearest := find_nearest_name(name, valid_names):
        return f"Did you mean {nearest!r}?"
    return f"Choose from: {', '.join(valid_names)}."


def format_count(count: int) -> str:
    """Format an integer with thousands separators, or an exponent if it is 1e18 or more."""
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.1e}"


def pluralize_noun(count: int, noun: str) -> str:
    """Format `count` with `noun` in the matching number, as in "1 row" and "2 classes"."""
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def format_list(
    items: Iterable[str], limit: int = 6, quoted: bool = True, last_separator: str = ", "
) -> str:
    """Join the first `limit` items with commas, and count the others."""
    items = list(items)
    shown = [repr(item[:60]) if quoted else item for item in items[:limit]]
    if len(items) > limit:
        return f"{', '.join(shown)} and {len(items) - limit:,} more"
    return last_separator.join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def make_slug(name: str) -> str:
    """Convert a user's name to one path component of at most 100 characters and 230 bytes."""
    slug = re.sub(r"[^\w.+-]+", "-", name).strip(".-")[:100]
    return slug.encode()[:230].decode(errors="ignore") or "unnamed"
