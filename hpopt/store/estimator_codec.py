"""Conversion between fitted estimators and JSON with plain arrays.

A value is a JSON scalar, or a node `{tag: [fields]}`. Decoding builds allowed estimators without
running their constructors, and checks every name before it imports any. skops does the same job,
but importing it would add about 50% to the run time of `hpopt predict`.
"""

import copyreg
import inspect
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from hpopt.store.allowlist import check_trusted, is_allowed
from hpopt.store.consistency import check_consistency
from hpopt.store.stored_names import (
    CLASS_NAMES,
    convert_to_current_attributes,
    convert_to_stored_attributes,
    get_stored_name,
)
from hpopt.store.trees import add_missing_tree_attributes, build_tree

_COLLECTION_TYPES = {"list": list, "tuple": tuple, "set": set}
_BINARY_TYPES = {"bytes": bytes, "bytearray": bytearray}


class Encoder:
    """Encodes values as JSON, and collects their arrays in `arrays`."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        tag, *fields = self._encode_node(value)
        return {tag: fields}

    def _encode_node(self, value: Any) -> list[Any]:
        encode = self.encode
        if type(value) is float:
            return ["float", repr(value)]  # JSON has no NaN or infinity
        if type(value) in _COLLECTION_TYPES.values():
            return [type(value).__name__, *map(encode, value)]
        if type(value) in _BINARY_TYPES.values():
            return [type(value).__name__, encode(np.frombuffer(value, np.uint8))]
        if type(value) is dict:
            return ["dict", *([encode(key), encode(item)] for key, item in value.items())]
        if isinstance(value, slice):
            return ["slice", *map(encode, (value.start, value.stop, value.step))]
        if isinstance(value, np.ndarray) and value.dtype == object:
            return ["objects", list(value.shape), *map(encode, value.flat)]
        if isinstance(value, np.ndarray):
            self.arrays.append(np.asarray(value))
            return ["array", len(self.arrays) - 1, list(value.shape)]
        if isinstance(value, np.generic):
            self.arrays.append(np.asarray(value))
            return ["scalar", len(self.arrays) - 1]
        if isinstance(value, np.dtype):
            return ["dtype", value.str]
        if isinstance(value, type) and issubclass(value, np.generic):
            return ["dtype", np.dtype(value).str]
        if sparse.issparse(value):
            csr = value.tocsr()
            fields = (csr.data, csr.indices, csr.indptr, tuple(map(int, csr.shape)))
            return ["csr", isinstance(value, sparse.sparray), *map(encode, fields)]
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return ["random", isinstance(value, np.random.Generator)]  # only fitting uses the state
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            return ["name", get_stored_name(value)]
        name = get_stored_name(type(value))
        if isinstance(value, BaseEstimator) and is_allowed(name, as_estimator=True):
            attributes = convert_to_stored_attributes(type(value), vars(value))
            return ["estimator", name, encode(attributes)]
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> list[Any]:
        """Encode the result of pickle's reduction protocol."""
        reduced: list[Any] = [*value.__reduce_ex__(4), None, None, None]
        factory, arguments, state, list_items, dict_items = reduced[:5]
        uses_new = factory is copyreg.__newobj__  # type: ignore[attr-defined]
        if uses_new:
            factory, arguments = arguments[0], arguments[1:]
        if type(state) is dict:
            state = convert_to_stored_attributes(type(value), state)
        fields = [arguments, state, dict(dict_items or ())]
        if list_items is not None:
            fields.append(list(list_items))
        return ["object", get_stored_name(factory), uses_new, *map(self.encode, fields)]


def find_names_needing_trust(node: Any) -> Iterator[str]:
    """Yield the stored names in an encoded value that are not on the allowlist."""
    if isinstance(node, list):
        for item in node:
            yield from find_names_needing_trust(item)
    elif isinstance(node, dict):
        ((tag, fields),) = node.items()
        has_name = tag in ("name", "estimator", "object")
        if has_name and not is_allowed(fields[0], as_estimator=tag == "estimator"):
            yield fields[0]
        yield from find_names_needing_trust(fields)


def decode_value(node: Any, read_array: Callable[[int], np.ndarray], trust: Collection[str]) -> Any:
    """Decode a value. `trust` names further classes or packages whose code may run."""
    check_trusted(set(find_names_needing_trust(node)), trust)
    return _decode_node(node, read_array)


def _decode_node(node: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    def decode(child: Any) -> Any:
        return _decode_node(child, read_array)

    if not isinstance(node, dict):
        return node
    ((tag, fields),) = node.items()
    if not isinstance(fields, list):
        raise ValueError(f"invalid node {tag!r}")
    match tag, *fields:
        case "float", text:
            return float(text)
        case "list" | "tuple" | "set", *items:
            return _COLLECTION_TYPES[tag](map(decode, items))
        case "bytes" | "bytearray", array:
            return _BINARY_TYPES[tag](decode(array).tobytes())
        case "dict", *pairs:
            return {decode(key): decode(item) for key, item in pairs}
        case "slice", *bounds:
            return slice(*map(decode, bounds))
        case "objects", shape, *items:
            return np.fromiter(map(decode, items), object, len(items)).reshape(shape)
        case "array", index:  # format 1 has no shape
            return read_array(index)
        case "array", index, shape:
            array = read_array(index)
            if array.shape != tuple(shape):
                raise ValueError(f"array {index} has shape {array.shape}, expected {tuple(shape)}")
            return array
        case "scalar", index:
            return read_array(index)[()]
        case "dtype", text:
            return np.dtype(text)
        case "csr", is_array, *parts:
            *arrays, shape = map(decode, parts)
            matrix = (sparse.csr_array if is_array else sparse.csr_matrix)(tuple(arrays), shape)
            matrix.check_format()
            return matrix
        case "random", is_generator:
            return np.random.default_rng(0) if is_generator else np.random.RandomState(0)
        case "name", name:
            return _import_name(name)
        case "estimator", name, attributes:
            return _build_estimator(name, decode(attributes))
        case "object", name, uses_new, *parts:
            return _build_object(_import_name(name), uses_new, *map(decode, parts))
    raise ValueError(f"invalid node {tag!r}")


def _import_name(stored_name: str) -> Any:
    module, _, name = CLASS_NAMES.get(stored_name, stored_name).partition(":")
    return getattr(import_module(module), name)


def _build_estimator(stored_name: str, attributes: dict[str, Any]) -> Any:
    """Build an estimator. Parameters that are newer than the file get their defaults."""
    cls = _import_name(stored_name)
    is_estimator = isinstance(cls, type) and issubclass(cls, BaseEstimator)
    if not is_estimator or get_stored_name(cls) != stored_name:
        raise ValueError(f"{stored_name} is not an estimator")
    estimator: Any = object.__new__(cls)
    parameters = inspect.signature(cls).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    vars(estimator).update(defaults | convert_to_current_attributes(cls, attributes))
    if "tree_" in attributes:
        add_missing_tree_attributes(estimator)
    check_consistency(estimator)
    return estimator


def _build_object(
    factory: Any,
    uses_new: bool,
    arguments: tuple[Any, ...],
    state: Any,
    dict_items: dict[Any, Any],
    list_items: Collection[Any] = (),
) -> Any:
    if factory.__module__ == "sklearn.tree._tree":
        return build_tree(arguments, state)
    value = factory.__new__(factory, *arguments) if uses_new else factory(*arguments)
    if type(state) is dict:
        state = convert_to_current_attributes(type(value), state)
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        vars(value).update(state)
    for key, item in dict_items.items():
        value[key] = item
    for item in list_items:
        value.append(item)
    check_consistency(value)
    return value
