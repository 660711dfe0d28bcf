"""Extract a field, such as the label, from FASTA and PIR headers."""

import re
from collections import Counter
from collections.abc import Collection

_POSITION_SEPARATOR = re.compile(r"[|\s]+")
_NO_MATCH = ("",) * 5
_COMPLETE_VALUE = re.compile(
    r"[-+\d.,eE]+|pos(?:itive)?|neg(?:ative)?|yes|no|true|false", re.IGNORECASE
)


def split_header(header: str) -> list[str]:
    return _POSITION_SEPARATOR.split(header.strip())


def parse_header_field(headers: list[str], key: str, classes: Collection[str] = ()) -> list[str]:
    """Return each header's value for `key`, or "".

    A numeric `key` is a position, from 1, among the fields between bars or spaces. Otherwise
    the forms are `key=value`, `key="two words"` and `[key=two words]`. Words after an unquoted
    value belong to it if the whole is one of `classes`, or without those, if they recur.
    """
    if key.isdecimal():
        index = int(key) - 1
        rows = map(split_header, headers)
        return [fields[index] if 0 <= index < len(fields) else "" for fields in rows]
    name = re.escape(key)
    # Finding each = and looking behind it is faster than trying the key at every offset.
    lookbehind = rf"(?:(?<=[\s;|,\[]{name}=)|(?<=[\s;|,\[]{name} =) ?)"
    quoted = rf""""([^"]*)"|'([^']*)'|(?<=\[{name}=)([^\]]*)"""
    pattern = re.compile(rf"={lookbehind}(?:{quoted}|([^\s;|]+)( [^;|\t\[=]*=?)?)", re.IGNORECASE)
    groups = [match.groups("") if match else _NO_MATCH for match in map(pattern.search, headers)]
    value_by_groups = {texts: _join_groups(*texts) for texts in set(groups)}
    values, extended = ([value_by_groups[texts][index] for texts in groups] for index in (0, 1))
    if values == extended:
        return values
    if classes:
        class_set = set(classes)
        return [
            _find_class(phrase, class_set) or value
            for phrase, value in zip(extended, values, strict=True)
        ]
    is_species = key.upper() == "OS"  # UniProt's field
    return extended if is_species or _are_class_names(extended, values) else values


def _join_groups(double: str, single: str, bracketed: str, word: str, rest: str) -> tuple[str, str]:
    """Return a quoted value twice, or an unquoted one without and with the following words."""
    value = (double or single or bracketed or word).strip()
    if rest.endswith("="):  # the last word is the next key
        rest = rest[:-1].rstrip().rpartition(" ")[0]
    return value, " ".join([value, *rest.split()]).rstrip(",") if rest.strip() else value


def _find_class(phrase: str, classes: set[str]) -> str | None:
    """Return the longest prefix of whole words that is one of `classes`."""
    while phrase and phrase not in classes:
        phrase = phrase.rpartition(" ")[0]
    return phrase or None


def _are_class_names(phrases: list[str], first_words: list[str]) -> bool:
    """Distinguish `label=protein kinase` from `label=kinase` followed by a description."""
    distinct_words = set(first_words) - {""}
    if all(map(_COMPLETE_VALUE.fullmatch, distinct_words)):
        return False
    counts = Counter(filter(None, phrases))
    if len(distinct_words) == 1:
        return True
    if len({phrase.partition(" ")[2] for phrase in counts}) == 1:
        return False
    n_singletons = sum(count == 1 for count in counts.values())
    return n_singletons <= len(counts) / 3
