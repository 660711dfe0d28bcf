import re
from dataclasses import replace

import pytest

from hpopt.report.summary import build_summary
from hpopt.store.records import Variant
from support.run_records import PROTOCOLS, SVM, make_run, prune_trials


def test_methods_give_data_space_tuner_folds_and_versions():
    run = prune_trials(make_run([SVM], [Variant("ga", settings={"population": 20})]))
    run = replace(run, inner_fold_count=3, seed=7, versions={"deap": "1.4.4"})
    methods = build_summary(run)["data"][0]["methods"]
    for expected in [
        "300 samples in 3 classes, described by 4 features",
        "log₂ C in [-5, 16] and log₂ gamma in [-15, 3]",
        "ga with population = 20 evaluated 12 candidates",
        "36 of 72 trials were pruned",
        "3-fold cross-validation",
        "5 outer folds",
        "seed was 7",
        "deap 1.4.4",
    ]:
        assert expected in methods


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_references_are_exactly_those_cited(protocol):
    tuners = ["random", "ga", "pso", "ga-pso", "gp", "tpe"]
    data = build_summary(make_run(tuners=tuners, protocol=protocol, data_names="ab"))["data"][0]
    citations = set(re.findall(r"\((\w+)[^()]*, (\d{4})\)", data["methods"]))
    references = {re.match(r"(\w+).*?\((\d{4})\)", text).groups() for text in data["references"]}
    assert citations == references
    assert (("Nadeau", "2003") in citations) == (protocol in ("outer folds", "random splits"))
