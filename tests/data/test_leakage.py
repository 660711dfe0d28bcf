import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import CASES, write_columns

CLASSES = np.arange(60) % 3
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(
    "copy",
    [
        CLASSES * 2.5,
        np.where(NOISE > 1, "", CLASSES.astype(str)),
        np.array(list("uvw"))[CLASSES],
        np.array(["", "1", "0"])[CLASSES],
    ],
)
def test_load_dataset_excludes_label_copy(tmp_path, copy):
    path = write_columns(tmp_path, {"code": copy, "a": NOISE, "class": CLASSES})
    data = load_dataset(path, test=path)
    assert data.feature_names == ["a"]
    assert data.X[:, 0].tolist() == data.test.X[:, 0].tolist() == NOISE.tolist()
    assert "Excluded 'code': a copy of the label" in " ".join(data.notes)


def test_load_dataset_warns_about_kept_label_copy(tmp_path):
    path = write_columns(tmp_path, {"code": CLASSES, "a": NOISE, "class": CLASSES})
    data = load_dataset(path, keep=["code"])
    assert data.feature_names == ["code", "a"]
    assert "computed exactly from 'code'" in data.warnings[0]


def test_load_dataset_warns_about_thresholded_feature(tmp_path):
    data = load_dataset(write_columns(tmp_path, {"ic50": NOISE, "class": NOISE > 0}))
    assert "computed exactly from 'ic50'" in data.warnings[0]


def test_load_dataset_excludes_transformed_regression_target(tmp_path):
    columns = {"ki": np.exp(-NOISE), "a": NOISE + CLASSES / 10, "target": NOISE}
    assert load_dataset(write_columns(tmp_path, columns)).feature_names == ["a"]


def test_load_dataset_stops_at_composite_label():
    with pytest.raises(HpoptError, match=r"'strain', 'drug'.*--ignore NAME.*--keep NAME"):
        load_dataset(CASES / "composite_label.csv")


@pytest.mark.parametrize(
    ("option", "expected"), [("ignore", ["v"]), ("keep", ["v", "strain", "drug"])]
)
def test_load_dataset_resolves_composite_label(option, expected):
    data = load_dataset(CASES / "composite_label.csv", **{option: ["strain", "drug"]})
    assert data.feature_names == expected


def test_load_dataset_stops_at_one_hot_label(tmp_path):
    classes = np.arange(60) % 6
    columns = {f"is_{value}": (classes == value).astype(int) for value in range(6)}
    with pytest.raises(HpoptError, match=r"'is_0', .*'is_5'"):
        load_dataset(write_columns(tmp_path, {**columns, "a": NOISE, "class": classes}))


def test_load_dataset_excludes_column_that_is_missing_in_one_class(tmp_path):
    days = [f"{row * 1.5}" if row % 2 else "" for row in range(40)]
    columns = {"a": np.arange(40) / 7, "day of death": days, "class": [0, 1] * 20}
    assert load_dataset(write_columns(tmp_path, columns)).feature_names == ["a"]


@pytest.mark.parametrize("noise", [0, 0.01])
def test_load_dataset_warns_if_target_is_exact_sum_of_columns(tmp_path, noise):
    a, b, c, errors = np.random.default_rng(0).normal(size=(4, 60))
    columns = {"a": a, "b": b, "c": c, "target": a + c + noise * errors}
    warnings = load_dataset(write_columns(tmp_path, columns)).warnings
    assert ["exactly from 'a', 'c'." in warning for warning in warnings] == [True] * (noise == 0)


def write_noisy_copy(directory, class_sizes, error_count):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    copy = classes.copy()
    rows = rng.choice(len(classes), error_count, replace=False)
    copy[rows] = (copy[rows] + 1) % len(class_sizes)
    columns = {"code": np.array(list("wuv"))[copy], "a": rng.normal(size=len(classes))}
    return write_columns(directory, {**columns, "class": classes})


@pytest.mark.parametrize(
    ("class_sizes", "error_count"), [([100, 100], 6), ([20, 20, 20], 2), ([360, 40], 2)]
)
def test_load_dataset_excludes_label_copy_with_errors(tmp_path, class_sizes, error_count):
    data = load_dataset(write_noisy_copy(tmp_path, class_sizes, error_count))
    assert data.feature_names == ["a"]


@pytest.mark.parametrize(
    ("class_sizes", "error_count", "has_warning"),
    [([100, 100], 10, True), ([100, 100], 30, False), ([390, 10], 4, False)],
)
def test_load_dataset_keeps_strong_feature(tmp_path, class_sizes, error_count, has_warning):
    data = load_dataset(write_noisy_copy(tmp_path, class_sizes, error_count))
    assert data.feature_names == ["code", "a"]
    assert ["almost exactly from 'code'" in text for text in data.warnings] == [True] * has_warning


@pytest.mark.parametrize("defect", ["errors", "gaps", "rounding"])
def test_load_dataset_excludes_inexact_copy_of_regression_target(tmp_path, defect):
    target, noise = np.random.default_rng(0).normal(size=(2, 300))
    copy = {
        "errors": np.where(np.arange(300) < 6, noise, target),
        "gaps": np.where(noise > 1, np.nan, target),
        "rounding": target.round(1),
    }[defect]
    columns = {"copy": copy, "precise": target + noise / 50, "target": target}
    assert load_dataset(write_columns(tmp_path, columns)).feature_names == ["precise"]


def test_load_dataset_excludes_copy_of_mistyped_label(tmp_path):
    labels = ["sick", "well", "other"] * 19 + ["sick", "well", "ohter"]
    path = write_columns(tmp_path, {"code": CLASSES, "a": NOISE, "class": labels})
    assert load_dataset(path).feature_names == ["a"]
