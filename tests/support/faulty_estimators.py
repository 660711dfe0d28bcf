"""Test doubles that hang, crash or record calls, importable by worker processes."""

import ctypes
import multiprocessing
import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.svm import SVC
from threadpoolctl import threadpool_info


class FaultyClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, fault="none", marker=None):
        self.fault = fault
        self.marker = marker

    def fit(self, X, y):
        if self.fault == "hang":
            ctypes.PyDLL(None).sleep(600)  # native code that holds the GIL
        elif self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.fault == "killed once" and not Path(self.marker).exists():
            Path(self.marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.fault == "allocate":
            blocks = []
            for _ in range(100):
                blocks.append(np.ones(2**22))
                time.sleep(0.02)
        elif self.fault == "timeout error":
            raise TimeoutError("raised by the estimator")
        elif self.fault == "slow":
            time.sleep(0.15)
        elif self.fault == "subprocess":
            process = multiprocessing.Process(target=os.getpid)
            process.start()
            process.join()
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class ThreadCounter(FaultyClassifier):
    def score(self, X, y):
        return max(pool["num_threads"] for pool in threadpool_info())


class ValidationScorer(BaseEstimator):
    """Scores by the mean of the validation set that `fit` received."""

    def __init__(self, offset=0):
        self.offset = offset

    def fit(self, X, y, X_val):
        self.score_ = X_val.mean() + self.offset
        return self

    def score(self, X, y):
        return self.score_


class Spy(TransformerMixin, BaseEstimator):
    """Records the first column of every input that it is fitted on."""

    fitted_on = []  # noqa: RUF012

    def __init__(self, option=0):
        self.option = option

    def fit(self, X, y=None):
        type(self).fitted_on.append(frozenset(np.asarray(X)[:, 0]))
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class ConstantSVC(SVC):
    def predict(self, X):
        return np.full(len(X), self.classes_[-1])


class Tensor:
    """Like a PyTorch tensor, it has a `size` method and no `copy`."""

    def __init__(self, values):
        self.values = values
        self.shape = values.shape

    def size(self):
        return self.shape

    def __len__(self):
        return len(self.values)

    def __getitem__(self, key):
        return Tensor(self.values[key])

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype=dtype)
