"""Conversion between record dataclasses and their stored JSON.

A field is stored under its `alias` if it has one, and is omitted while it has its default value.
Adding a field with a default therefore changes nothing that is written without it.
"""

import json
from functools import cache
from typing import Any

lazy import pydantic

from hpopt.errors import HpoptError
from hpopt.store import UPGRADE_REMEDY
from hpopt.store.database import Database


@cache
def _get_adapter(record_type: Any) -> Any:
    return pydantic.TypeAdapter(record_type)


def encode_record(record: Any) -> dict[str, Any]:
    record_type: Any = type(record)
    adapter = _get_adapter(record_type)
    return dict(adapter.dump_python(record, by_alias=True, exclude_defaults=True, warnings=False))


def decode_record[T](record_type: type[T], stored: Any) -> T:
    """Build a record. Raise ValueError for an invalid field, and HpoptError for an unknown one."""
    try:
        record: T = _get_adapter(record_type).validate_python(stored, extra="forbid")  # type: ignore[arg-type]
    except pydantic.ValidationError as error:
        problems = error.errors()
        key_path = ".".join(map(str, problems[0]["loc"]))
        if all(problem["type"] == "unexpected_keyword_argument" for problem in problems):
            raise HpoptError(
                f"The run has the field {key_path!r}, from a later hpopt. {UPGRADE_REMEDY}"
            ) from None
        raise ValueError(f"{key_path}: {problems[0]['msg']}") from None
    return record


def read_records[T](
    database: Database, record_type: type[T], query: str, *parameters: Any
) -> dict[int, T]:
    """Decode the (number, JSON) rows that `query` selects, by number."""
    rows = database.read(query, *parameters)
    with database.translate_decoding_errors(f"a stored {record_type.__name__}"):
        return {number: decode_record(record_type, json.loads(text)) for number, text in rows}
