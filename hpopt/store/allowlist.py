"""The classes and functions that loading a model may import without being told to trust them."""

import re
from collections.abc import Collection

from hpopt.errors import HpoptError
from hpopt.store.stored_names import CLASS_NAMES

_ESTIMATOR_MODULES = re.compile(
    r"sklearn(\.(?!tests|conftest|externals|experimental|feature_extraction)_?[a-z]\w*)+"
    r"|hpopt\.models\.[a-z]\w*"
)
_HELPERS = re.compile(
    r"builtins:(list|tuple|dict|set|frozenset|int|float|complex|bool|str)"
    r"|collections:(OrderedDict|defaultdict|Counter|deque)"
    r"|sklearn\.tree\._tree:Tree"
    r"|sklearn\.utils\._bunch:Bunch"
    r"|sklearn\.calibration:_CalibratedClassifier"
    r"|sklearn\.neighbors\._(kd|ball)_tree:(KDTree|BallTree|newObj)"
    r"|sklearn\.metrics\._dist_metrics:([A-Z][a-z]+Distance(32|64)|newObj)"
    r"|sklearn\._loss\.(loss|link|_loss):(\w+(Loss|Link|Logit|Error)|Interval)"
    r"|sklearn\.linear_model\._sgd_fast:(Hinge|SquaredHinge|ModifiedHuber)"
    r"|sklearn\.ensemble\._hist_gradient_boosting\.predictor:TreePredictor"
    r"|sklearn\.neural_network\._stochastic_optimizers:(Adam|SGD)Optimizer"
    r"|sklearn\.gaussian_process\.kernels:(RBF|Matern|Sum|Product|DotProduct|\w+Kernel)"
    r"|sklearn\.feature_selection\._\w+:(f_classif|chi2|mutual_info_classif)"
)


def is_allowed(stored_name: str, *, as_estimator: bool) -> bool:
    """Return whether the `module:name` needs no trust. An estimator is never called, only built."""
    if stored_name in CLASS_NAMES:
        return True
    if as_estimator:
        return bool(_ESTIMATOR_MODULES.fullmatch(stored_name.partition(":")[0]))
    return bool(_HELPERS.fullmatch(stored_name))


def check_trusted(stored_names: Collection[str], trust: Collection[str]) -> None:
    """Raise one HpoptError that lists all the names that no entry of `trust` covers."""
    untrusted = sorted(
        name
        for name in {stored_name.replace(":", ".") for stored_name in stored_names}
        if not any(f"{name}.".startswith(f"{prefix}.") for prefix in trust)
    )
    if untrusted:
        flags = " ".join(f"--trust {name}" for name in untrusted)
        raise HpoptError(
            f"it uses {', '.join(untrusted)}, which hpopt does not know to be safe, and loading "
            f"it would run that code. If you trust the model's source, add {flags} "
            f"(trust={untrusted!r} in Python)"
        )
