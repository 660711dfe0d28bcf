import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import CSV, add_column, write_file


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("4.7", "about 5"), "line 4: 'about 5' in the column 'length' is not a number"),
        (CSV.replace("4.7", "4_7"), "line 4: '4_7'"),
        (CSV.replace("4.7", "inf"), "line 4: 'inf' .* not a finite number"),
        (CSV.replace("4.7", '"4,7"'), "line 4: '4,7' .*line 2 has '5.1'.*one decimal mark"),
        ('a,class\n"1,234",x\n7,y\n', "line 2: '1,234' in 'a' is ambiguous"),
        (
            add_column("w", [f"{n}.5 kg" for n in range(6)]),
            "line 2: .*'w' contains numbers with a unit",
        ),
        (CSV.replace("mass", "length"), "line 1: columns 2 and 3 are each named 'length'"),
        (CSV + "g,1", "line 8: expected 5 cells"),
        (CSV + "g,1,2,red,NA,more", "line 8: expected 5 cells"),
        (CSV.replace("red,NA", 'red,"NA'), "line 4: cannot split"),
        (CSV + ",9.1,3767,,Total", "line 8 is a row of totals"),
        (CSV.replace("class", "kind"), "Set label \\(--label NAME\\).*'kind'"),
        (CSV.replace("colour", "target"), "Set label \\(--label NAME\\)"),
        ("x,y,kind\n1,2,a\n3,2,b\n", "Set label \\(--label NAME\\)"),
        ("a,class\n" + "".join(f"{i % 7},{i}.5\n" for i in range(30)), "--task classification or"),
        ("a,y\n" + "".join(f"{i % 7},{i}.5\n" for i in range(30)) + "1,2.x\n", "line 32: '2.x'"),
        ("a,class\n1,x\n2,x\n", "only one class"),
        ("id,class\n1,x\n2,y\n", "no column to use as a feature"),
        (CSV.splitlines()[0], "no rows"),
        (bytes(range(256)) * 4, "not plain text"),
    ],
    ids=range(20),
)
def test_load_dataset_error_names_file_and_cause(tmp_path, content, message):
    with pytest.raises(HpoptError, match=f"data.csv.*{message}"):
        load_dataset(write_file(tmp_path, content))


def test_load_dataset_matches_test_columns_by_name(tmp_path):
    train = write_file(tmp_path, CSV)
    text = "Class;extra;COLOUR;Mass;length\n1;x;Red;1,5;n/a\nnew;y;pink;2;3\n"
    data = load_dataset(train, test=write_file(tmp_path, text, "test.csv"))
    np.testing.assert_array_equal(data.test.X, [[np.nan, 1.5, 2], [3, 2, np.nan]])
    assert data.test.y.tolist() == ["01", "new"]
    assert "never had 'pink'" in " ".join(data.notes)
    assert "No model can predict 'new'" in " ".join(data.notes)


def test_load_dataset_rejects_test_file_of_one_line(tmp_path):
    with pytest.raises(HpoptError, match="no row has a label"):
        load_dataset(write_file(tmp_path, CSV), test=write_file(tmp_path, "mass,1,2\n", "test.csv"))


def test_load_dataset_rejects_test_file_with_missing_column(tmp_path):
    train = write_file(tmp_path, CSV)
    with pytest.raises(HpoptError, match=r"test.csv lacks columns .*'mass'"):
        load_dataset(train, test=write_file(tmp_path, CSV.replace("mass", "size"), "test.csv"))
