import csv
import io

from hpopt.utils.csv_output import write_csv


def test_write_csv_escapes_formulas():
    stream = io.StringIO()
    write_csv(stream, ["=h"], [["@x", "-1+2", " =1", "+1", "-", -2.5, "a\r=b"]])
    assert list(csv.reader(io.StringIO(stream.getvalue(), newline=""))) == [
        ["'=h"],
        ["'@x", "'-1+2", "' =1", "+1", "-", "-2.5", "a\n=b"],
    ]
