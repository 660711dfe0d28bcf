"""Classification: estimators are fitted on class indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from hpopt.metrics import get_scorer_info
from hpopt.tasks.base import TargetEncoder, Task


@dataclass(frozen=True)
class ClassEncoder(TargetEncoder):
    """Numbers the training classes consecutively from 0, as XGBoost requires."""

    class_order: np.ndarray
    """The class index of each encoded target: the training classes, then any others."""
    train_class_count: int

    def encode(self, targets: np.ndarray) -> np.ndarray:
        return np.argsort(self.class_order)[targets]

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return self.class_order[np.asarray(encoded, dtype=np.intp)]

    def make_scorer(self, scoring: str, positive_class: int | None) -> Any:
        if positive_class is None:
            return metrics.get_scorer(scoring)
        uses_predictions = get_scorer_info(scoring).response == "predictions"
        methods = "predict" if uses_predictions else ("decision_function", "predict_proba")
        return metrics.make_scorer(
            getattr(metrics, f"{scoring}_score"),
            response_method=methods,
            pos_label=self.class_order.tolist().index(positive_class),
        )

    def describe_decoding(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": [classes[i] for i in self.class_order[: self.train_class_count]]}

    def predict_class_scores(self, estimator: Any, X: Any) -> dict[str, np.ndarray]:
        if hasattr(estimator, "predict_proba"):
            return {"probabilities": self._expand_columns(estimator.predict_proba(X), 0.0)}
        is_pairwise = estimator.get_params().get("model__decision_function_shape") == "ovo"
        if not hasattr(estimator, "decision_function"):
            return {}
        values = estimator.decision_function(X)
        if values.ndim == 1:
            values = np.column_stack([-values, values])
        elif is_pairwise:
            return {}
        return {"decision_values": self._expand_columns(values, values.min())}

    def _expand_columns(self, values: np.ndarray, fill_value: float) -> np.ndarray:
        """Give each class a column, with `fill_value` for those that are not in training."""
        expanded = np.full((len(values), len(self.class_order)), fill_value, dtype=float)
        expanded[:, self.class_order[: self.train_class_count]] = values
        return expanded


class Classification(Task):
    name = "classification"
    estimator_type = "classifier"
    default_scoring = "accuracy"
    alternative_scoring = "f1_macro"

    def convert_labels(self, labels: np.ndarray) -> tuple[list[str], np.ndarray]:
        classes, class_indices = np.unique(labels, return_inverse=True)
        return classes.tolist(), class_indices

    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def fit_encoder(
        self, targets: np.ndarray, train_indices: np.ndarray, standardize: bool
    ) -> ClassEncoder:
        train_counts = np.bincount(targets[train_indices], minlength=targets.max() + 1)
        class_order = np.argsort(train_counts == 0, kind="stable")
        return ClassEncoder(class_order, int(np.count_nonzero(train_counts)))

    def make_baseline(self) -> DummyClassifier:
        return DummyClassifier()
