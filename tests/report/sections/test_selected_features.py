from dataclasses import replace

from hpopt.store.records import Variant
from support.run_records import build_elements, make_run


def test_feature_table_counts_selections_over_outer_folds():
    model = Variant("svm", dimensions=[{"name": "columns", "kind": "subset", "n": 4}])
    run = make_run([model], ["ga"], n_splits=3)
    subsets = [[2], [1, 2], [2], [2, 3]]
    searches = [replace(s, best_params={"columns": subsets[s.split]}) for s in run.searches]
    assert build_elements(replace(run, searches=searches))[0]["features-svm"].rows == [
        ["f2", 3, 1, "yes"],
        ["f1", 1, 1 / 3, "no"],
        ["f3", 0, 0, "yes"],
        ["f0", 0, 0, "no"],
    ]
