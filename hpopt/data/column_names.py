"""What a column's name suggests about its role. `roles` checks this against the values."""

import re
from collections import Counter
from collections.abc import Iterable

from hpopt.data.table import normalize_name
from hpopt.proteins.sequences import RESIDUES

LABEL_NAMES = {"label", "labels", "class", "classes", "class label", "target", "y"}
_MIN_KMER_COLUMNS = 10

_SUBJECTS = (
    "subject|subj|patient|participant|person|individual|donor|volunteer|respondent|speaker|writer"
    "|user|customer|household|animal|mouse|rat|specimen|isolate|sample"
    "|pat(?=.)|proband|paciente|paziente|sujet|sujeto"
)
_ID_SUFFIX = r"(?:[ .-]?(?:id|code|name|no\.?|nr\.?|num|nbr|number|#)){0,2}"
_SUBJECT = re.compile(rf"(?:{_SUBJECTS}){_ID_SUFFIX}|id[ .-](?:{_SUBJECTS})|qid|usubjid|ptid|patno")
_ID = re.compile(
    r"id\b.*|.*[ .-]id|(?:sample|seq|row|patient|subject|gene|protein|user)id"
    r"|entry|accession|identifier|uuid|#|unnamed:? \d+"
)
_CATEGORY_ID = re.compile(r"(?:.* )?(?:type|category|status|source|disposition|gender|sex) ?id")
_REPLICATE = re.compile(rf"(?:tech(?:nical)? ?)?(?:rep|replicate|repetition){_ID_SUFFIX}")
_POSSIBLE_ID = re.compile(
    r"index|idx|key|barcode|sl?\.? ?no\.?|(?:(?:row|record|case|serial) ?)?"
    r"(?:code ?)?(?:names?|no\.?|nr\.?|num|number)?"
)
_QUANTITIES = (
    "score|count|percent|pct|fraction|ratio|rate|mean|sum|total|length|size|area|volume|mass|weight"
    "|height|width|age|price|cost|income|salary|amount|balance|population|distance|duration"
    "|pressure|intensity|reads|dose|level|concentration|temperature|speed|depth"
)
_QUANTITY = re.compile(rf"(?:^|.*\W)(?:{_QUANTITIES})s?\b.*|.*%.*")
_SEQUENCE = re.compile(r"(?:(?:protein|aa|amino acid|peptide) ?)?seq(?:uence)?s?|peptides?")
_OTHER_SEQUENCE = re.compile(r"(?:.* )?(?:seq|sequence|peptide|epitope|cdr\d)[ab12]?(?: .*)?")
_TIMESTAMP = re.compile(r"(?:.* )?(?:date|datetime|timestamp|unix time|datum|fecha)|ts")
_TIME = re.compile(
    r"(?:elapsed )?(?:time(?: ?step| ?point)?|zeit|tiempo|temps|day|week|month|quarter|year|hour"
    r"|frame|epoch|second|minute)s?(?: ?[(\[].*| (?:m?s|sec|min|h|days))?"
)
_BIRTH_DATE = re.compile(r".*birth.*|dob|born")
_OUTCOME = re.compile(r"outcome|response|diagnosis|survived|result|activity|active|binder|affinity")
_EC_NUMBER = re.compile(r"ec( ?numbers?)?")
_KMER = re.compile(rf"[{RESIDUES}]{{1,4}}")


def is_label_name(name: str) -> bool:
    return normalize_name(name) in LABEL_NAMES


def is_outcome_name(name: str) -> bool:
    return _match_name(_OUTCOME, name)


def is_ec_name(name: str) -> bool:
    return _match_name(_EC_NUMBER, name)


def is_id_name(name: str) -> bool:
    """Return whether the name denotes an id, as `gene_id` does and `id_count` does not."""
    is_id = _match_name(_ID, name) or bool(re.search(r"[a-z]I[dD]$", name))
    return is_id and not (is_quantity_name(name) or _match_name(_CATEGORY_ID, name))


def is_possible_id_name(name: str) -> bool:
    """Return whether the name denotes an id if no value repeats, as `number` does."""
    return any(_match_name(pattern, name) for pattern in (_POSSIBLE_ID, _CATEGORY_ID, _SUBJECT))


def is_neutral_name(name: str) -> bool:
    """Return whether the name is no evidence of an id."""
    return not (is_id_name(name) or is_possible_id_name(name))


def is_replicate_name(name: str) -> bool:
    return _match_name(_REPLICATE, name)


def is_subject_name(name: str) -> bool:
    """Return whether the name denotes an entity that may be measured several times."""
    return _match_name(_SUBJECT, name)


def is_unnamed(name: str) -> bool:
    return normalize_name(name).startswith("unnamed")


def is_quantity_name(name: str) -> bool:
    return _match_name(_QUANTITY, name)


def is_sequence_name(name: str) -> bool:
    return _match_name(_SEQUENCE, name)


def is_possible_sequence_name(name: str) -> bool:
    return is_sequence_name(name) or _match_name(_OTHER_SEQUENCE, name)


def is_timestamp_name(name: str) -> bool:
    return _match_name(_TIMESTAMP, name)


def is_time_name(name: str) -> bool:
    return name == "t" or is_timestamp_name(name) or _match_name(_TIME, name)


def is_birth_date_name(name: str) -> bool:
    return _match_name(_BIRTH_DATE, name)


def find_kmer_columns(names: Iterable[str]) -> set[str]:
    """Return the columns of a residue composition, in which `Y` and `ID` are residues."""
    kmers = list(filter(_KMER.fullmatch, names))
    count_by_length = Counter(map(len, kmers))
    return {name for name in kmers if count_by_length[len(name)] >= _MIN_KMER_COLUMNS}


def _match_name(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(normalize_name(name)))
