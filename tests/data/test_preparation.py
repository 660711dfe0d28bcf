import numpy as np
import pytest
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from hpopt import load_dataset
from hpopt.data import get_model_columns, preprocessing
from hpopt.data.preparation import ImputingOneHotEncoder
from support.data_files import write_file


def test_preprocessing_fits_on_training_rows_only(tmp_path):
    text = "a,c,class\n0,u,x\n10,v,x\n4,v,y\n?,w,y\n1000,,y\n"
    data = load_dataset(write_file(tmp_path, text))
    assert get_model_columns(data) == ["a", "c=u", "c=v", "c=w"]
    steps = Pipeline(preprocessing(data)).fit(data.X[:3])
    np.testing.assert_allclose(steps.transform(data.X[1:2]), [[1, -1, 1, -1]])
    np.testing.assert_allclose(steps.transform(data.X[3:]), [[-0.2, -1, -1, -1], [199, -1, -1, -1]])
    assert Pipeline(preprocessing(data)).fit_transform(data.X[3:4]).shape == (1, 4)


@parametrize_with_checks([ImputingOneHotEncoder()])
def test_imputing_one_hot_encoder_passes_estimator_checks(estimator, check):
    check(estimator)


def test_imputing_one_hot_encoder_rejects_wrong_n_categories():
    with pytest.raises(ValueError, match="n_categories has 1 entries, but X has 2 features"):
        ImputingOneHotEncoder((3,)).fit([[0, 1]])
