import pandas as pd
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import CSV, assert_matches_csv, write_file


@pytest.mark.parametrize("has_index", [False, True])
def test_load_dataset_reads_parquet(tmp_path, has_index):
    frame = pd.read_csv(
        write_file(tmp_path, CSV), keep_default_na=False, dtype={"colour": "category"}
    )
    frame = frame.set_index("id").rename_axis(None) if has_index else frame
    frame.to_parquet(tmp_path / "data")
    assert_matches_csv(load_dataset(tmp_path / "data"))


def test_load_dataset_rejects_truncated_parquet(tmp_path):
    content = pd.DataFrame({"a": [1, 2], "class": ["x", "y"]}).to_parquet()
    with pytest.raises(HpoptError, match="cannot be read as a Parquet file"):
        load_dataset(write_file(tmp_path, content[:-40]))
