import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import write_file

ARFF = """\
% A comment
@RELATION weather
@attribute\t'wind speed'\tINTEGER
@attribute grade{3,1,2}
@attribute day date "yyyy-MM-dd"
@attribute play {no, 'yes, do', never}
@data
1.5,3,2024-01-01,no
?,1,2024-01-02,'yes, do'
{0 7, 2 2024-01-03}
"""


def test_load_dataset_reads_dense_and_sparse_arff(tmp_path):
    data = load_dataset(write_file(tmp_path, ARFF, "weather"))
    assert list(data.iter_rows()) == [[1.5, "3"], [None, "1"], [7, "3"]]
    assert data.feature_names == ["wind speed", "grade"]
    assert data.y.tolist() == ["no", "yes, do", "no"]


def test_load_dataset_rejects_invalid_arff_row(tmp_path):
    for row, message in [
        ("1,9,x,no", "not among"),
        ("1,3", "one value for each"),
        ("a,3,x,no", "number"),
    ]:
        with pytest.raises(HpoptError, match=f"weather, line 11: .*{message}"):
            load_dataset(write_file(tmp_path, ARFF + row, "weather"))


@pytest.mark.parametrize(
    "row",
    [
        "2,1,2024-01-04,'yes, do',{0.5}",
        "2,1,2024-01-04,'yes, do' {2}",
        "2\t1\t2024-01-04\t'yes, do'",
        "2,\t1\t,2024-01-04,'yes, do' % it's a comment",
        "{0 2, 1 1, 2 2024-01-04, 3 'yes, do'}, {3}",
    ],
)
def test_load_dataset_reads_arff_row_variant(tmp_path, row):
    data = load_dataset(write_file(tmp_path, ARFF + row))
    assert (list(data.iter_rows())[-1], data.y[-1]) == ([2, "1"], "yes, do")


def make_arff(attributes, rows):
    declarations = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"@relation r\n{declarations}@data\n" + "\n".join(rows)


def test_load_dataset_infers_roles_of_nominal_attributes(tmp_path):
    names = [f"n{index}" for index in range(12)]
    attributes = [f"animal_tag {{{','.join(names)}}}", "coat {none,-}", "kind {a,b}"]
    rows = [f"{name},{['none', '-'][i % 2]},{'ab'[i // 6]}" for i, name in enumerate(names)]
    data = load_dataset(write_file(tmp_path, make_arff(attributes, rows)))
    assert (data.ids, data.schema.columns) == (names, {"coat": ["-", "none"]})


def test_load_dataset_uses_numeric_last_attribute_as_target(tmp_path):
    rows = [f"{index % 5},{index}.5" for index in range(30)]
    data = load_dataset(write_file(tmp_path, make_arff(["a real", "price real"], rows)))
    assert (data.task, data.y[:2].tolist()) == ("regression", [0.5, 1.5])


def test_load_dataset_reports_conflict_of_class_name_and_last_attribute(tmp_path):
    content = make_arff(["class {1,2}", "age real", "alive {0,1}"], ["1,30,0", "2,40,1"])
    with pytest.raises(HpoptError, match=r"'class', 'alive'. Set label"):
        load_dataset(write_file(tmp_path, content))
