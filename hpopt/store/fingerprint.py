"""Fingerprints that identify a value across runs, including the user's code that it refers to.

User code is identified by its bytecode and the variables that it reads. A library's class or
function is identified by its package and name, and its instances by their non-default parameters,
so that neither a patch release nor a move between private modules changes a fingerprint.

Everything in site-packages counts as a library. Bytecode may differ between minor Python versions.
"""

import copyreg
import hashlib
import inspect
import json
import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
lazy from scipy import sparse

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.space.dimensions import Choice, Dimension
from hpopt.store import bytecode
from hpopt.store.fingerprint_comparison import DIGEST_PREFIX, USER_CODE_KEY, VALUE_KEY
from hpopt.store.stored_names import convert_to_stored_attributes, get_stored_name
from hpopt.tuners.registry import BUILT_IN

_SCALAR_TYPES = {type(None), bool, int, float, complex, str, bytes, range, type(...)}
_STATE_TYPES = (list, dict, set, deque, int, float, str, type(None))
_MAX_DESCRIPTION_LENGTH = 4000
_MAX_LISTED_ITEMS = 32
_BLOCK_ELEMENT_COUNT = 2**20
# Class attributes that Python and scikit-learn generate.
_GENERATED_ATTRIBUTE = re.compile(r"__annotat.*|_abc_.*|_sklearn_.*|set_\w+_request")

type Description = str | dict[str, Description]


def compute_fingerprint(value: Any) -> dict[str, Any]:
    """Describe `value` as JSON, for `Database.check_fingerprint`.

    `value` may be a function, a class, an estimator, a tuner, a space, an array, a DataFrame, a
    sparse matrix, or a nested container of those. Large parts are replaced by their digests.
    """
    describer = _Describer()
    try:
        description = describer.describe(value)
    except RecursionError:
        raise HpoptError(
            f"Cannot fingerprint a {type(value).__name__} whose nesting exceeds the recursion "
            "limit. Simplify it, or search without store."
        ) from None
    return {VALUE_KEY: description, USER_CODE_KEY: describer.user_code}


class _Describer:
    def __init__(self) -> None:
        self.user_code: dict[str, str] = {}
        # Each entry holds a reference to its value, so that the id is not reused.
        self._visited: dict[int, tuple[Any, Description]] = {}
        self._visited_modules: set[tuple[str, str]] = set()

    def describe(self, value: Any) -> Description:
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) in _SCALAR_TYPES:
            return _shorten_description(repr(value))
        if id(value) not in self._visited:
            self._visited[id(value)] = (value, "circular reference")
            self._visited[id(value)] = (value, _shorten_description(self._describe_object(value)))
        return self._visited[id(value)][1]

    def _describe_object(self, value: Any) -> Description:
        match value:
            case type():
                return self._describe_class(value)
            case FunctionType() if bytecode.is_user_module(value.__globals__.get("__name__", "")):
                return self._describe_user_function(value)
            case ModuleType():
                return value.__name__
            case PurePath():
                return str(value)
            case _ if type(value) in (list, tuple):
                return self._describe_sequence(value, type(value).__name__)
            case set() | frozenset():
                return _compute_digest(sorted(json.dumps(self.describe(item)) for item in value))
            case _ if type(value) is dict:
                return self._describe_mapping(value)
            case np.ndarray():
                return self._describe_array(value)
            case MethodType() | BuiltinFunctionType() if _is_bound(value):
                return {"method": value.__name__, "object": self.describe(value.__self__)}
            case property():
                return self.describe((value.fget, value.fset))
            case _ if bytecode.is_user_module(type(value).__module__):
                return self._describe_instance(value)
            case _ if inspect.getattr_static(value, "__wrapped__", None) is not None:
                return self.describe(value.__wrapped__)
            case FunctionType() if "<locals>" in value.__qualname__:
                return self.describe({"function": _get_name(value)} | _read_closure(value))
            case FunctionType() | BuiltinFunctionType() | np.ufunc():
                return _get_name(value)
        return self._describe_library_object(value)

    def _describe_library_object(self, value: Any) -> Description:
        if value is np.random.mtrand._rand:  # its state differs in every process
            return "numpy.random"
        if isinstance(value, Space):
            return self.describe(
                [[(p.name, p.dimension) for p in parameters] for parameters in value.alternatives]
            )
        if isinstance(value, Choice):
            return self.describe(value.values)
        if isinstance(value, Dimension):
            return self.describe(value.describe())
        if sparse.issparse(value):
            matrix = value.tocsr(copy=True)
            matrix.sum_duplicates()
            indices = (matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64))
            return _compute_digest(self.describe((matrix.shape, matrix.data, *indices)))
        if hasattr(value, "__array__"):
            return _compute_digest(self.describe(_convert_to_arrays(value)))
        if hasattr(value, "dist") and hasattr(value, "kwds"):  # a frozen SciPy distribution
            return self.describe((value.dist.name, value.args, value.kwds))
        return self._describe_instance(value)

    def _describe_sequence(self, items: Any, type_name: str) -> Description:
        if len(items) <= _MAX_LISTED_ITEMS:
            described = {str(index): self.describe(item) for index, item in enumerate(items)}
            return {"type": type_name} | described
        return _compute_digest([type_name, *map(self.describe, items)])

    def _describe_mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Description]:
        by_name = {
            key if type(key) is str else f"[{self.describe(key)}]": item
            for key, item in mapping.items()
        }
        return {name: self.describe(by_name[name]) for name in sorted(by_name)}

    def _describe_array(self, array: np.ndarray) -> Description:
        if array.dtype.hasobject:
            return _compute_digest([array.shape, self.describe(array.ravel().tolist())])
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        for start in range(0, array.size, _BLOCK_ELEMENT_COUNT):
            elements = array.reshape(-1) if array.flags.c_contiguous else array.flat
            digest.update(elements[start : start + _BLOCK_ELEMENT_COUNT].tobytes())
        return DIGEST_PREFIX + digest.hexdigest()

    def _describe_instance(self, value: Any) -> Description:
        cls = type(value)
        attributes = _read_attributes(value)
        defaults = _collect_defaults(cls)
        description: dict[str, Description] = {"class": self.describe(cls)}
        for name in sorted(attributes):
            described = self.describe(attributes[name])
            default = defaults.get(name, defaults.get(name.lstrip("_")))
            if described != self.describe(default):
                description[name] = described
        return dict(sorted(convert_to_stored_attributes(cls, description).items()))

    def _describe_class(self, cls: type) -> Description:
        if not bytecode.is_user_module(cls.__module__):
            return _get_name(cls)
        members = {n: m for n, m in vars(cls).items() if not _GENERATED_ATTRIBUTE.fullmatch(n)}
        mutated_names: set[str] = set()
        for member in filter(inspect.isfunction, members.values()):
            mutated_names |= bytecode.find_mutated_names(
                bytecode.list_instructions(member.__code__)
            )
        constants = {
            name: member
            for name, member in members.items()
            if name not in mutated_names and (inspect.isfunction(member) or name[:2] != "__")
        }
        self._add_user_code(f"the definition of {cls.__qualname__}", (cls.__bases__, constants))
        return cls.__qualname__

    def _describe_user_function(self, function: FunctionType) -> Description:
        name = function.__code__.co_qualname.replace(".<locals>", "")
        instructions = bytecode.list_instructions(function.__code__)
        self._add_user_code(f"the code of {name}", instructions)
        defaults = (function.__defaults__, function.__kwdefaults__)
        self._add_user_code(f"a default argument of {name}", defaults)
        global_names = bytecode.get_arguments(instructions, "LOAD_GLOBAL", "LOAD_NAME")
        variables = {n: function.__globals__[n] for n in global_names if n in function.__globals__}
        variables |= _read_closure(function)
        variables |= _import_user_modules(bytecode.get_arguments(instructions, "IMPORT_NAME"))
        mutated_names = bytecode.find_mutated_names(instructions)
        attribute_names = bytecode.get_arguments(instructions, "LOAD_ATTR", "IMPORT_FROM")
        for variable_name, variable in variables.items():
            is_state = variable_name in mutated_names and isinstance(variable, _STATE_TYPES)
            if not is_state and variable_name != "__class__":
                self._add_variable(variable_name, variable, attribute_names)
        return name

    def _add_variable(self, name: str, value: Any, attribute_names: list[str]) -> None:
        """Add a variable and, of a user's module, the attributes that the code may read."""
        self._add_user_code(f"the value of {name}", value)
        if not (isinstance(value, ModuleType) and bytecode.is_user_module(value.__name__)):
            return
        for attribute in attribute_names:
            key = (value.__name__, attribute)
            if attribute in vars(value) and key not in self._visited_modules:
                self._visited_modules.add(key)
                self._add_variable(f"{name}.{attribute}", vars(value)[attribute], attribute_names)

    def _add_user_code(self, label: str, value: Any) -> None:
        digest = _compute_digest(self.describe(value))
        if label in self.user_code:  # names need not be unique, and those of lambdas are not
            digest = _compute_digest([self.user_code[label], digest])
        self.user_code[label] = digest


def _compute_digest(description: Any) -> str:
    return DIGEST_PREFIX + hashlib.sha256(json.dumps(description).encode()).hexdigest()


def _shorten_description(description: Description) -> Description:
    is_short = len(json.dumps(description)) <= _MAX_DESCRIPTION_LENGTH
    return description if is_short else _compute_digest(description)


def _get_name(definition: Any) -> str:
    """Name a library's class or function without the module, which may be private."""
    module = getattr(definition, "__module__", None) or ""
    name = getattr(definition, "__qualname__", definition.__name__)
    tuner_names = {path: tuner_name for tuner_name, path in BUILT_IN.items()}
    if tuner_name := tuner_names.get(f"{module}.{name}"):
        return tuner_name
    if isinstance(definition, type):
        name = get_stored_name(definition).partition(":")[2]
    return f"{module.partition('.')[0]}.{name}"


def _is_bound(method: MethodType | BuiltinFunctionType) -> bool:
    return not isinstance(method.__self__, ModuleType | None)


def _read_closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            variables[name] = cell.cell_contents
    return variables


def _import_user_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Import the user's modules among those that a function imports when it is called."""
    modules = {}
    for name in names:
        package = name.partition(".")[0]
        if not package or package == "hpopt" or package in sys.stdlib_module_names:
            continue
        with suppress(ImportError, ValueError):
            spec = find_spec(package)
            if spec is not None and spec.origin and bytecode.is_user_path(spec.origin):
                modules[name] = import_module(name)
    return modules


def _convert_to_arrays(value: Any) -> Any:
    if hasattr(value, "iloc"):  # pandas, whose column names need not be unique
        columns = value.items() if value.ndim == 2 else [(value.name, value)]
        return [np.asarray(value.index), *((name, np.asarray(cells)) for name, cells in columns)]
    if hasattr(value, "columns"):
        return [(name, np.asarray(value[name])) for name in value.columns]
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _collect_defaults(cls: type) -> dict[str, Any]:
    """Collect the constructor defaults of a class and of its bases."""
    defaults: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            parameters = inspect.signature(constructor).parameters.values()
            defaults |= {p.name: p.default for p in parameters if p.default is not p.empty}
    return defaults


def _read_attributes(value: Any) -> dict[str, Any]:
    """Read an estimator's parameters and fitted attributes, or another object's pickled state."""
    state = dict(getattr(value, "__dict__", {}))
    if hasattr(type(value), "get_params"):
        fitted = {n: v for n, v in state.items() if n.endswith("_") and not n.startswith("_")}
        return value.get_params(deep=False) | fitted
    if type(value).__module__.startswith("hpopt."):
        parameters = inspect.signature(type(value)).parameters
        if parameters.keys() <= state.keys():
            return {name: state[name] for name in parameters}
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or an open file, for example
        return state
    if isinstance(reduced, str):
        return {"name": reduced}
    padded: list[Any] = [*reduced, None, None, None]
    factory, arguments, state, list_items, dict_items = padded[:5]
    if factory is copyreg.__newobj__:  # type: ignore[attr-defined]
        arguments = arguments[1:]
    attributes = state if isinstance(state, dict) else {"state": state}
    return {str(n): v for n, v in attributes.items() if not str(n).startswith("__")} | {
        "arguments": arguments or None,
        "items": [*(list_items or ()), *(dict_items or ())] or None,
    }
