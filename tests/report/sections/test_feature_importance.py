from dataclasses import replace

import pytest

from hpopt.store.records import ImportanceRecord
from support.run_records import build_elements, make_run


def test_importance_tables_average_splits_of_chosen_result():
    importances = [
        ImportanceRecord("toy", 0, "svm", "ga", {"a": 0.0, "b": 0.1}, {"ab": 0.5}),
        ImportanceRecord("toy", 1, "svm", "ga", {"a": 0.1, "b": 0.3}, {"ab": 0.7}),
        ImportanceRecord("toy", 0, "elm", "ga", {"a": 0.9, "b": 0.0}, {"ab": 0.0}),
    ]
    tables, _ = build_elements(replace(make_run(tuners=["ga"]), importances=importances))
    rows = tables["importance"].rows + tables["importance-sets"].rows
    assert [name for name, _ in rows] == ["b", "a", "ab"]
    assert [value.mean for _, value in rows] == pytest.approx([0.2, 0.05, 0.6])
