import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from hpopt import HpoptError, load_dataset, load_model
from hpopt.prediction import save_model
from support.data_files import CSV, FASTA, fit_pipeline, write_file


def fit_model(directory, content, name="data.csv", **options):
    dataset = load_dataset(write_file(directory, content, name), **options)
    gamma = 2 if content == CSV else "scale"
    save_model(directory, fit_pipeline(dataset, SVC(C=100, gamma=gamma, random_state=0)), dataset)
    return load_model(directory), dataset


def test_predict_accepts_every_form_of_rows(tmp_path):
    model, dataset = fit_model(tmp_path, CSV)
    frame = pd.read_csv(path := tmp_path / "data.csv")
    rows = frame[dataset.feature_names].to_numpy().tolist()
    reordered = frame.iloc[:, ::-1].rename(columns=str.upper)
    for data in (dataset, dataset.X, rows, reordered, frame.to_dict("records"), path):
        assert model.predict(data).tolist() == dataset.y.tolist()


def test_predict_accepts_every_form_of_sequences(tmp_path):
    model, dataset = fit_model(tmp_path, FASTA, features={"ngram": {"n": 2}})
    frame = pd.DataFrame({"Seq": dataset.sequences})
    lower_case = [sequence.lower() for sequence in dataset.sequences]
    for data in (lower_case, frame, frame["Seq"], dataset, load_dataset(tmp_path / "data.csv")):
        assert model.predict(data).tolist() == dataset.y.tolist()


def test_predict_accepts_sparse_input(tmp_path):
    model, dataset = fit_model(tmp_path, "1 1:1 5000:1\n1 1:2\n2 7:1\n2 7:2\n", "wide")
    assert model.predict(write_file(tmp_path, "7:2\n1:2\n", "new")).tolist() == ["2", "1"]
    assert model.predict(dataset).tolist() == dataset.y.tolist()


@pytest.mark.parametrize(
    ("data", "expected"),
    [([[1, 2]], "list of 3"), (pd.DataFrame({"mass": [1]}), "lacks"), ("MKV", "a list")],
)
def test_predict_rejects_invalid_input(tmp_path, data, expected):
    with pytest.raises(HpoptError, match=expected):
        fit_model(tmp_path, CSV)[0].predict(data)


def test_features_recodes_categories_of_another_file(tmp_path):
    model, dataset = fit_model(tmp_path, CSV)
    without_blue = load_dataset(write_file(tmp_path, CSV.split("d,4.6")[0], "part.csv"))
    np.testing.assert_array_equal(model.features(without_blue), dataset.X[:3])


def test_features_fills_missing_values_without_imputer(tmp_path):
    model, _ = fit_model(tmp_path, CSV, ignore=["colour"])
    assert model.features([[None, 3]]).tolist() == [[4.65, 3]]
