import io
import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from zipfile import ZipFile

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import hpopt
from hpopt import HpoptError, load_dataset, load_model
from hpopt.prediction import save_model
from hpopt.store.model_file import read_model_file
from support.data_files import CSV, fit_pipeline, write_file

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def families():
    return load_dataset("superfamilies")


@pytest.fixture
def dataset(tmp_path):
    """A small table, with an SVC saved in `tmp_path`."""
    dataset = load_dataset(write_file(tmp_path, CSV))
    save_model(tmp_path, fit_pipeline(dataset, SVC(C=100, gamma=2, random_state=0)), dataset)
    return dataset


def edit_member(directory, name, edit):
    with ZipFile(directory / "model.zip") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = edit(members[name])
    with ZipFile(directory / "model.zip", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def edit_manifest(directory, old, new):
    def replace_text(content):
        assert old.encode() in content
        return content.replace(old.encode(), new.encode())

    edit_member(directory, "model.json", replace_text)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(C=8, class_weight={"globin": 2}, random_state=0),
        hpopt.ELMClassifier(n_hidden=20, random_state=0),
        hpopt.OPELMClassifier(n_hidden=20, random_state=0),
        hpopt.VELMClassifier(n_hidden=20, n_estimators=3, random_state=0),
        hpopt.VOPELMClassifier(n_hidden=20, n_estimators=3, random_state=0),
        hpopt.LMNetworkClassifier(n_hidden=3, max_iter=2, random_state=0),
        MLPClassifier(10, max_iter=10, learning_rate_init=0.1, random_state=0),
        RandomForestClassifier(5, random_state=0),
        GradientBoostingClassifier(n_estimators=2, random_state=0),
        HistGradientBoostingClassifier(max_iter=2, random_state=0),
        KNeighborsClassifier(),
        KNeighborsClassifier(algorithm="ball_tree"),
        LogisticRegression(C=np.inf),
        SGDClassifier(random_state=0),
        LinearDiscriminantAnalysis(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_load_model_predicts_as_fitted_pipeline(tmp_path, families, estimator):
    pipeline = fit_pipeline(families, hpopt.ColumnSelector(tuple(range(0, 56, 4))), estimator)
    save_model(tmp_path, pipeline, families)
    expected = pipeline.predict(families.test.X).tolist()
    assert load_model(tmp_path).predict(families.test.sequences).tolist() == expected


@pytest.mark.parametrize(
    "estimator",
    [XGBClassifier(n_estimators=3, n_jobs=1), LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1)],
    ids=["xgboost", "lightgbm"],
)
def test_load_model_maps_boosted_class_indices_to_names(tmp_path, families, estimator):
    classes, indices = np.unique(families.y, return_inverse=True)
    pipeline = Pipeline([("model", estimator)]).fit(families.X, indices)
    save_model(tmp_path, pipeline, families, classes)
    model = load_model(tmp_path, trust=[type(estimator).__module__.partition(".")[0]])
    expected = classes[pipeline.predict(families.test.X)]
    assert model.predict(families.test.sequences).tolist() == expected.tolist()


def test_load_model_lists_all_untrusted_names(tmp_path, families):
    pipeline = fit_pipeline(families, LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1))
    save_model(tmp_path, pipeline, families)
    flags = "--trust lightgbm.basic.Booster --trust lightgbm.sklearn.LGBMClassifier"
    with pytest.raises(HpoptError, match=rf"add {flags} \("):
        load_model(tmp_path)


def test_load_model_needs_no_trust_for_plain_containers(tmp_path, dataset):
    pipeline = fit_pipeline(dataset, SVC())
    containers = [defaultdict(list, a=[1]), OrderedDict(b=2), Counter("cc"), deque([3])]
    pipeline[-1].extra_ = [*containers, frozenset([4]), b"5", bytearray(b"6")]
    save_model(tmp_path, pipeline, dataset)
    assert repr(load_model(tmp_path).pipeline[-1].extra_) == repr(pipeline[-1].extra_)


@pytest.mark.parametrize(
    "name", ["wave:Wave_write", "sklearn.utils._testing:TempMemmap", "hpopt.__main__:main"]
)
def test_load_model_does_not_import_untrusted_code(tmp_path, dataset, name):
    edit_manifest(tmp_path, "sklearn.svm._classes:SVC", name)
    with pytest.raises(HpoptError, match=r"does not know to be safe|not an estimator"):
        load_model(tmp_path)
    assert not {"wave", "hpopt.__main__"} & sys.modules.keys()


def test_load_model_does_not_call_untrusted_function(tmp_path, dataset):
    call = {"object": ["os:mkdir", False, {"tuple": [str(tmp_path / "ran")]}, None, {"dict": []}]}
    edit_manifest(tmp_path, '"rbf"', json.dumps(call))
    with pytest.raises(HpoptError, match=r"os\.mkdir"):
        load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_load_model_rejects_tree_with_child_out_of_range(tmp_path, dataset):
    pipeline = fit_pipeline(dataset, DecisionTreeClassifier(random_state=0))
    save_model(tmp_path, pipeline, dataset)
    node_count = pipeline[-1].tree_.node_count
    edit_manifest(tmp_path, f'["node_count", {node_count}]', '["node_count", 2]')
    with pytest.raises(HpoptError, match="out of range"):
        load_model(tmp_path)


def test_load_model_rejects_any_truncated_array(tmp_path, dataset):
    def truncate_array(content):
        np.save(buffer := io.BytesIO(), np.append(np.load(io.BytesIO(content)), 0)[2:])
        return buffer.getvalue()

    original = (tmp_path / "model.zip").read_bytes()
    with ZipFile(io.BytesIO(original)) as archive:
        names = [n for n in archive.namelist()[1:] if np.load(archive.open(n)).size > 1]
    assert len(names) > 10
    for name in names:
        (tmp_path / "model.zip").write_bytes(original)
        edit_member(tmp_path, name, truncate_array)
        with pytest.raises(HpoptError, match="has shape"):
            load_model(tmp_path)


class ThirdPartyClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, extra=None):
        self.extra = extra

    def fit(self, X, y):
        self.label_ = y[0]
        return self

    def predict(self, X):
        return np.full(len(X), self.label_)


def test_load_model_requires_trust_for_third_party_class(tmp_path, dataset):
    save_model(tmp_path, fit_pipeline(dataset, ThirdPartyClassifier()), dataset)
    with pytest.raises(HpoptError, match=r"--trust .*ThirdPartyClassifier"):
        load_model(tmp_path)
    assert load_model(tmp_path, trust=[__name__]).predict(dataset)[0] == "café"


def test_save_model_keeps_old_file_on_failure(tmp_path, dataset):
    with pytest.raises(HpoptError, match="ThirdPartyClassifier cannot be saved"):
        save_model(tmp_path, fit_pipeline(dataset, ThirdPartyClassifier(lambda: 0)), dataset)
    assert load_model(tmp_path).predict(dataset).tolist() == dataset.y.tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model.zip"]


def test_save_model_accepts_random_predictions(tmp_path, dataset):
    save_model(tmp_path, fit_pipeline(dataset, DummyClassifier(strategy="uniform")), dataset)
    assert set(load_model(tmp_path).predict(dataset)) <= set(dataset.y)


@pytest.mark.parametrize("content", [CSV, "1 1:1 5000:1\n1 1:2\n2 7:1\n2 7:2\n"])
def test_save_model_stores_no_training_row_as_check_row(tmp_path, content):
    dataset = load_dataset(write_file(tmp_path, content, "data"))
    save_model(tmp_path, fit_pipeline(dataset, SVC(C=100, gamma=2)), dataset)
    saved = read_model_file(tmp_path / "model.zip", ())
    rows, X = (m.toarray() if dataset.schema.sparse else m for m in (saved.check_rows, dataset.X))
    assert not (rows[:, None] == X).all(axis=2).any()
    assert len(set(saved.check_predictions)) > 1


def test_load_model_accepts_other_versions_with_equal_predictions(tmp_path, dataset):
    edit_manifest(tmp_path, '"hpopt 0', '"hpopt 00')
    assert load_model(tmp_path).predict(dataset).tolist() == dataset.y.tolist()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"rbf"', '"sigmoid"', "predicts differently"),
        ('"format": 2', '"format": 3', "Upgrade hpopt"),
        ('"schema": {', '"schema": {"future": 1, ', "'future'.* Upgrade hpopt"),
        ('["fill",', '["future",', "'future'.* Upgrade hpopt"),
    ],
)
def test_load_model_rejects_incompatible_file(tmp_path, families, old, new, expected):
    save_model(tmp_path, fit_pipeline(families, SVC(C=100, gamma=0.3)), families)
    edit_manifest(tmp_path, old, new)
    with pytest.raises(HpoptError, match=expected):
        load_model(tmp_path)


def test_load_model_reports_damaged_file(tmp_path):
    write_file(tmp_path, b"PK", "model.zip")
    with pytest.raises(HpoptError, match="damaged"):
        load_model(tmp_path)


def test_load_model_reports_missing_file(tmp_path):
    for path in (tmp_path, write_file(tmp_path, ">a\nMKV\n", "proteins.fasta")):
        with pytest.raises(HpoptError, match="no saved model"):
            load_model(path)


def test_load_model_names_models_of_run_with_several_datasets(tmp_path):
    for name in ("first", "second"):
        (tmp_path / "models" / name).mkdir(parents=True)
        (tmp_path / "models" / name / "model.zip").touch()
    with pytest.raises(HpoptError, match=r"Pass one of: .*models/first, .*models/second\."):
        load_model(tmp_path)
