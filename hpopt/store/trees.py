"""Loading of decision trees, whose layout differs between scikit-learn releases.

A stump fitted by the installed release supplies the values of fields that a saved tree lacks.
"""

from functools import cache
from typing import Any

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from hpopt.store.consistency import check_tree_links


@cache
def _fit_stump() -> Any:
    return DecisionTreeClassifier(random_state=0).fit([[0], [1]], [0, 1])


def build_tree(arguments: tuple[Any, ...], state: dict[str, Any]) -> Any:
    """Build the installed release's `Tree` from the arguments and the state of a saved one."""
    tree_class, stump_arguments, stump_state = _fit_stump().tree_.__reduce__()
    saved_nodes = state["nodes"]
    is_leaf = saved_nodes["left_child"] == -1
    nodes = stump_state["nodes"][is_leaf.astype(int)]  # node 0 is the root, and node 1 a leaf
    for field in set(saved_nodes.dtype.names) & set(nodes.dtype.names):
        nodes[field] = saved_nodes[field]
    n_features, n_classes, n_outputs, *per_feature = arguments[: len(stump_arguments)]
    per_feature += [np.repeat(a, n_features) for a in stump_arguments[len(arguments) :]]
    if len(n_classes) != n_outputs or any(len(array) != n_features for array in per_feature):
        raise ValueError("the arrays of a decision tree disagree in shape")
    tree = tree_class(n_features, n_classes, n_outputs, *per_feature)
    tree.__setstate__(state | {"nodes": nodes})
    if tree.node_count > tree.capacity:
        raise ValueError("a decision tree lacks nodes")
    check_tree_links(
        tree.children_left != -1, tree.children_left, tree.children_right, tree.feature, n_features
    )
    return tree


def add_missing_tree_attributes(estimator: Any) -> None:
    for name, value in vars(_fit_stump()).items():
        if value is None:
            vars(estimator).setdefault(name)
