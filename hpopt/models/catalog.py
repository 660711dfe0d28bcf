"""The models that an experiment can name, each with its default search space."""

import pkgutil
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Model:
    """An estimator's import path, and its default space in the syntax of an experiment file."""

    estimator: str
    space: dict[str, Any]
    default_params: dict[str, Any] = field(default_factory=dict)
    """Constructor arguments that apply with any space, and to the untuned model."""

    def create_estimator(self) -> Any:
        return pkgutil.resolve_name(self.estimator)(**self.default_params)


# The spaces suit inputs scaled to [-1, 1], and standardized targets. Parameters across which fits
# share little work have few values, so that a search exhausts them well within its budget.
# A run resumes from its model's default space, so an existing space must not change.
_ELM_SPACE = {
    "n_hidden": {"int": [10, 500]},
    "activation": ["sigmoid", "gaussian"],
    "alpha": [0.01, 0.1, 1.0],
}
_PRUNED_SPACE = {
    "n_hidden": [50, 100, 200, 400],
    "activation": ["sigmoid", "gaussian"],
    "alpha": [0.001, 0.1],
}
_MLP_SPACE = {
    "hidden_layer_sizes": [20, 80],
    "alpha": [0.1, 1.0, 10.0],
    "solver": "lbfgs",
    "max_iter": 1000,
}
# Half decades from 1e-6 to 3e3. The score is smooth in alpha, so a range would waste the budget.
_LINEAR_ALPHAS = [float(f"{digit}e{exponent}") for exponent in range(-6, 4) for digit in (1, 3)]
_NEIGHBORS_SPACE = {
    "n_neighbors": {"int": [1, 30]},
    "weights": ["uniform", "distance"],
    "p": [1, 2],
}
_EXTRA_TREES_SPACE = {"max_features": ["sqrt", 0.5, 1.0], "min_samples_leaf": [1, 3, 10]}
_BOOSTING_SPACE = {
    "max_iter": [25, 50, 100, 200, 300],
    "max_leaf_nodes": [4, 12, 31],
    "min_samples_leaf": [5, 20],
}
# Early stopping would hold out a random split, which ignores groups. The search tunes max_iter.
_BOOSTING_PARAMS = {"early_stopping": False, "max_features": 0.5}
_KERNEL_RIDGE_SPACE = {
    "alpha": {"log": [1e-6, 10]},
    "gamma": [2.0**exponent for exponent in range(-11, 4, 2)],
}

_CLASSIFIERS = {
    "svm": Model("sklearn.svm.SVC", {"C": {"log2": [-5, 16]}, "gamma": {"log2": [-15, 3]}}),
    "elm": Model("hpopt.ELMClassifier", _ELM_SPACE),
    "op-elm": Model("hpopt.OPELMClassifier", _PRUNED_SPACE),
    "v-elm": Model("hpopt.VELMClassifier", _ELM_SPACE),
    "vop-elm": Model("hpopt.VOPELMClassifier", _PRUNED_SPACE),
    "sae-elm": Model("hpopt.SaEELMClassifier", {"n_hidden": [30, 100], "alpha": [0.01, 1.0]}),
    "bp": Model("hpopt.LMNetworkClassifier", {"n_hidden": [20, 80], "alpha": [0.1, 0.3, 1.0]}),
    "mlp": Model("sklearn.neural_network.MLPClassifier", _MLP_SPACE),
    "random-forest": Model(
        "sklearn.ensemble.RandomForestClassifier",
        {"max_features": ["sqrt", 0.3], "min_samples_leaf": [1, 3, 10]},
    ),
    "extra-trees": Model("sklearn.ensemble.ExtraTreesClassifier", _EXTRA_TREES_SPACE),
    "boosting": Model(
        "sklearn.ensemble.HistGradientBoostingClassifier", _BOOSTING_SPACE, _BOOSTING_PARAMS
    ),
    "linear": Model(
        "sklearn.linear_model.LogisticRegression",
        {"alpha": [alpha for alpha in _LINEAR_ALPHAS if alpha >= 1e-3]},
        {"max_iter": 2000},
    ),
    "knn": Model("sklearn.neighbors.KNeighborsClassifier", _NEIGHBORS_SPACE),
    "kernel-ridge": Model("hpopt.KernelRidgeClassifier", _KERNEL_RIDGE_SPACE),
}
_REGRESSORS = {
    "svm": Model(
        "sklearn.svm.SVR",
        {"C": {"log2": [-4, 10]}, "gamma": {"log2": [-12, 3]}, "epsilon": [0.03, 0.1, 0.3]},
    ),
    "elm": Model("hpopt.ELMRegressor", _ELM_SPACE | {"alpha": [0.0001, 0.001, 0.01, 0.1, 1.0]}),
    "mlp": Model("sklearn.neural_network.MLPRegressor", _MLP_SPACE),
    "random-forest": Model(
        "sklearn.ensemble.RandomForestRegressor",
        {"max_features": [0.3, 1.0], "min_samples_leaf": [1, 3, 10]},
    ),
    "extra-trees": Model("sklearn.ensemble.ExtraTreesRegressor", _EXTRA_TREES_SPACE),
    "boosting": Model(
        "sklearn.ensemble.HistGradientBoostingRegressor", _BOOSTING_SPACE, _BOOSTING_PARAMS
    ),
    "linear": Model("sklearn.linear_model.Ridge", {"alpha": _LINEAR_ALPHAS}),
    "knn": Model("sklearn.neighbors.KNeighborsRegressor", _NEIGHBORS_SPACE),
    "kernel-ridge": Model(
        "sklearn.kernel_ridge.KernelRidge", _KERNEL_RIDGE_SPACE, {"kernel": "rbf"}
    ),
}


def get_models(task_name: str) -> dict[str, Model]:
    """Return the built-in models of "classification" or "regression", by name."""
    return {"classification": _CLASSIFIERS, "regression": _REGRESSORS}[task_name]
