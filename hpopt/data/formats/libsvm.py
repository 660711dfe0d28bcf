"""LIBSVM's sparse text: `label index:value index:value …`."""

import io
import re
from collections.abc import Iterator
from itertools import batched
from typing import Any

from scipy import sparse
lazy from sklearn.datasets import load_svmlight_file

from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable, stack_sparse_rows

SUFFIXES = (".libsvm", ".svm", ".svmlight")
MAX_INDEX = 2_000_000
_LINE = re.compile(r"\s*([^\s:#]+(?![^\s#]))?\s*(?:qid:(\S*))?([^#]*)")  # label, qid, features


def matches_format(source: SourceFile) -> bool:
    line = r"[ \t]*(?:[^\s:;]+[ \t]+)?(?:qid:\d+[ \t]+)?\d+:[-+.\deE]+[ \t]*(?:\d+:|[#\n]|$)"
    return bool(re.match(rf"(?:\s*(?:#.*|[-+.\d]+ *)\n)*\s*{line}", source.text_prefix))


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    has_qid = bool(re.search(r"(?m)^[^#\n]*qid:", source.text_prefix))
    for block in batched(enumerate(source.iter_lines(), 1), 1024, strict=False):
        records = [
            (number, *match.groups(""))
            for number, text in block
            if (match := _LINE.match(text)) and match[0].strip()
        ]
        if not records:
            continue
        line_numbers, labels, query_ids, pairs = map(list, zip(*records, strict=True))
        columns = {"label": labels, "qid": query_ids} if has_qid else {"label": labels}
        table = RawTable([source.name] * len(records), line_numbers, columns, label_column="label")
        for row, label in enumerate(labels):
            if "," in label:
                table.reject_row(
                    row, f"{label[:40]!r} is several labels. A row must have one class."
                )
        table.matrix = _parse_matrix([f"0 {text.strip()}" for text in pairs], table, 0)
        yield table


def _parse_matrix(lines: list[str], table: RawTable, offset: int) -> Any:
    try:
        X, _ = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
        if X.shape[1] > MAX_INDEX + 1:
            raise OverflowError
    except OverflowError:
        problem = f"a feature's index is above {MAX_INDEX:,}. Number the features from 1."
    except ValueError as error:
        problem = f"expected a label, then index:value pairs with increasing indices ({error})."
    else:
        return X
    if len(lines) == 1:
        table.reject_row(offset, problem)
        return sparse.csr_matrix((1, 1))
    half = len(lines) // 2  # the parser names no line, so bisect
    return stack_sparse_rows(
        [
            _parse_matrix(lines[:half], table, offset),
            _parse_matrix(lines[half:], table, offset + half),
        ]
    )
