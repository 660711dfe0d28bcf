"""NBRF/PIR: `>P1;id`, a line of description, then the sequence up to `*`."""

import re
from collections.abc import Iterator

from hpopt.data.formats.records import PREAMBLE, make_record_table, read_records
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable

SUFFIXES = (".pir", ".nbrf")
_PROTEIN_CODES = "P1;|F1;|XX;"
_NUCLEIC_CODES = "D1;|DL;|DC;|RL;|RC;|N1;|N3;"
_ANNOTATION = re.compile(r"(?m)^[A-Z];.*")
_PUNCTUATION = re.compile(r"[\s(),=/]")  # PIR's marks for uncertain order and chain breaks


def matches_format(source: SourceFile) -> bool:
    return bool(re.match(f"{PREAMBLE}>(?:{_PROTEIN_CODES}|{_NUCLEIC_CODES})", source.text_prefix))


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    for line_numbers, headers, bodies in read_records(source):
        descriptions, sequences, problems = [], [], {}
        for row, (header, body) in enumerate(zip(headers, bodies, strict=True)):
            description, _, text = body.partition("\n")
            sequence, terminator, _ = _ANNOTATION.sub("", text).partition("*")
            if re.match(_NUCLEIC_CODES, header):
                problems[row] = "is DNA or RNA. Translate it to protein first."
            elif not re.match(_PROTEIN_CODES, header):
                problems[row] = "is not a PIR header such as >P1;CCHU."
            elif not terminator:
                problems[row] = "needs a line of description, then a sequence that ends with *."
            descriptions.append(f"{header[3:]} {description}" if header[3:].strip() else "")
            sequences.append(_PUNCTUATION.sub("", sequence))
        table = make_record_table(source, line_numbers, descriptions, sequences)
        for row, problem in problems.items():
            table.reject_row(row, f"{headers[row].strip()[:60]!r} {problem}")
        yield table
