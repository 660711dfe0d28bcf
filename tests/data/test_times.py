import numpy as np
import pandas as pd
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import write_columns

DAYS = pd.date_range("2024-01-01", periods=40)
NOISE = np.random.default_rng(0).normal(size=40)
ORDER = np.random.default_rng(0).permutation(40)


def write_series(directory, **columns):
    return write_columns(directory, {**columns, "a": NOISE, "class": NOISE.round(1) * 10 % 2})


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y/%m/%d %H:%M", "%Y%m%d"]
)
def test_load_dataset_infers_times_from_dates(tmp_path, pattern):
    path = write_series(tmp_path, date=DAYS[ORDER].strftime(pattern))
    data = load_dataset(path, test=path)
    assert data.feature_names == ["a"]
    assert np.argsort(np.argsort(data.times)).tolist() == ORDER.tolist()
    assert data.test.times.tolist() == data.times.tolist()


def test_load_dataset_keeps_sorted_year_as_feature_and_time(tmp_path):
    data = load_dataset(write_series(tmp_path, year=1990 + np.arange(40) // 2))
    assert (data.feature_names, data.times[-1]) == (["year", "a"], 2009)


def test_load_dataset_infers_no_times_from_duration_or_birth_date(tmp_path):
    data = load_dataset(write_series(tmp_path, time=ORDER / 3, birth_date=DAYS.strftime("%F")))
    assert (data.feature_names, data.times) == (["time", "a"], None)


def test_load_dataset_uses_requested_time_column(tmp_path):
    data = load_dataset(write_series(tmp_path, when=ORDER / 4), time="when")
    assert (data.feature_names, data.times.tolist()) == (["a"], (ORDER / 4).tolist())


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["01/02/2024", "03/01/2024", "02/02/2024", "01/01/2024"] * 10,
            "day and month .* ambiguous",
        ),
        ([*DAYS.strftime("%F")[:-1], "soon"], "line 41: 'soon' .* is not a date"),
        ([*range(39), ""], "line 41: the time column 'when' is empty"),
    ],
)
def test_load_dataset_rejects_invalid_time_column(tmp_path, cells, message):
    with pytest.raises(HpoptError, match=message):
        load_dataset(write_series(tmp_path, when=cells), time="when")


@pytest.mark.parametrize(
    "columns",
    [
        {"ts": 1546300800 + 60 * np.arange(36)},
        {"t": np.arange(36) / 50},
        {"time_ms": np.arange(36) * 20},
        {"period": [f"{2000 + row // 4}Q{row % 4 + 1}" for row in range(36)]},
        {"日期": [f"{2000 + row // 12}年{row % 12 + 1}月5日" for row in range(36)]},
        {"Year": 2000 + np.arange(36) // 12, "Month": np.arange(36) % 12 + 1},
    ],
)
def test_load_dataset_detects_time_notation(tmp_path, columns):
    path = write_columns(tmp_path, {**columns, "a": np.arange(36) % 5 / 7, "class": [0, 1] * 18})
    assert (np.diff(load_dataset(path).times) > 0).all()
