import numpy as np
import pytest

from hpopt import load_dataset
from support.data_files import write_columns

SUBJECTS = np.repeat(np.arange(40), 8)


def make_columns(subjects, label_effect, feature_effect):
    rng = np.random.default_rng(0)
    effects = rng.normal(size=(4, subjects.max() + 1))[:, subjects]
    effects *= np.c_[[label_effect, *[feature_effect] * 3]]
    score, a, b, c = effects + rng.normal(size=effects.shape)
    return {"a": a, "b": b, "c": c, "class": score > 0}


def assert_groups_are_subjects(data, subjects):
    assert data.feature_names == ["a", "b", "c"]
    np.testing.assert_array_equal(
        data.groups[:, None] == data.groups, subjects[:, None] == subjects
    )


@pytest.mark.parametrize("effects", [(1.5, 0), (0, 1)])
@pytest.mark.parametrize(
    ("template", "subjects"),
    [
        ("{}", np.sort(np.random.default_rng(1).integers(40, size=320))),
        ("{}", np.random.default_rng(1).permutation(SUBJECTS)),
        ("T-{:02}", np.random.default_rng(1).integers(40, size=320)),
    ],
)
def test_load_dataset_groups_by_codes_with_random_effects(tmp_path, template, subjects, effects):
    columns = {"tank": map(template.format, subjects), **make_columns(subjects, *effects)}
    assert_groups_are_subjects(load_dataset(write_columns(tmp_path, columns)), subjects)


def test_load_dataset_groups_by_id_prefixes_with_random_effects(tmp_path):
    ids = [f"P{row // 8}V{row % 8}" for row in range(320)]
    path = write_columns(tmp_path, {"id": ids, **make_columns(SUBJECTS, 1, 1)})
    assert_groups_are_subjects(load_dataset(path), SUBJECTS)


def test_load_dataset_gives_row_without_code_its_own_group(tmp_path):
    columns = {"tank": ["", *SUBJECTS[1:]], **make_columns(SUBJECTS, 1, 1)}
    data = load_dataset(write_columns(tmp_path, columns))
    assert_groups_are_subjects(data, np.r_[-1, SUBJECTS[1:]])


@pytest.mark.parametrize("amplitude", [0, 0.5, 2, 10])
@pytest.mark.parametrize("period", [15, 200])
def test_load_dataset_keeps_sorted_integer_with_smooth_effect(tmp_path, amplitude, period):
    signal = amplitude * np.sin(2 * np.pi * (SUBJECTS - 20) / period)
    score, a, b = signal + np.random.default_rng(0).normal(size=(3, 320))
    path = write_columns(tmp_path, {"v": SUBJECTS, "a": a, "b": b, "target": score})
    assert load_dataset(path).groups is None


@pytest.mark.parametrize(
    ("template", "levels"),
    [
        ("T{}", np.arange(320) // 27),  # a few treatments
        ("soil{}", np.random.default_rng(1).geometric(0.1, 320)),  # categories of unequal size
        ("{}", np.random.default_rng(1).integers(20, 70, 80).repeat(4)),  # subjects' ages
    ],
)
def test_load_dataset_keeps_category_that_affects_label(tmp_path, template, levels):
    columns = {"v": map(template.format, levels), **make_columns(levels, 1.5, 0)}
    data = load_dataset(write_columns(tmp_path, columns))
    assert (data.feature_names[0], data.groups) == ("v", None)
