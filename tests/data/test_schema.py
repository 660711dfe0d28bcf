from dataclasses import asdict

from hpopt import load_dataset
from hpopt.data.input_conversion import encode_objects
from support.data_files import CSV, write_file


def test_encode_objects_does_not_modify_schema(tmp_path):
    schema = load_dataset(write_file(tmp_path, CSV)).schema
    expected = asdict(schema)
    assert encode_objects([["1,5", "2", "red"]], schema).X.tolist() == [[1.5, 2, 2]]
    assert asdict(schema) == expected
