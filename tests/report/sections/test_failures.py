from support.run_records import build_elements, inject_failures, make_run


def test_failure_tables_give_counts_and_errors():
    tables, _ = build_elements(inject_failures(make_run(tuners=["ga"])))
    assert tables["failed-trials"].rows == [
        ["svm", 72, 72, 0, "C must be positive"],
        ["elm", 72, 0, 6, None],
    ]
    assert tables["failed-searches"].rows == [["svm", 6, "C must be positive"]]
