"""Read users' files and the bundled protein sets."""

from hpopt.data.dataset import Dataset
from hpopt.data.files import BUNDLED_DATASETS
from hpopt.data.loading import load_dataset
from hpopt.data.preparation import get_model_columns, preprocessing

__all__ = ["BUNDLED_DATASETS", "Dataset", "get_model_columns", "load_dataset", "preprocessing"]
