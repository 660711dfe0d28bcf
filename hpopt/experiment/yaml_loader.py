"""A YAML 1.2 reader that records the line of each value, and the matching writer.

PyYAML implements YAML 1.1, where `1e-3` is a string, `no` is false, `010` is 8 and a duplicate key
is silently accepted. It is therefore used only to build the node graph.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from hpopt.errors import HpoptError
from hpopt.experiment.errors import KeyPath

MAX_BYTES = 2**20
MAX_VALUES = 100_000
MAX_DEPTH = 32
_TAG_PREFIX = "tag:yaml.org,2002:"
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER_PATTERN = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3})*")
_PREFIXED_INTEGER_PATTERN = re.compile(r"0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
_FLOAT_PATTERN = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NON_FINITE_PATTERN = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TYPES_BY_TAG = {"int": int, "float": float, "bool": bool, "null": type(None)}


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Give an untagged, unquoted scalar the non-specific tag "?" instead of a 1.1 type."""
        if kind is yaml.ScalarNode and implicit[0]:
            return "?"
        return super().resolve(kind, value, implicit)


class YamlDocument:
    """A parsed file. Scalars stay strings at the key paths for which `is_string_key` is true."""

    def __init__(self, path: Path, is_string_key: Callable[[KeyPath], bool]) -> None:
        self._path = path
        self._is_string_key = is_string_key
        self._line_numbers: dict[KeyPath, int] = {}
        self._value_count = 0
        root = self._parse_file()
        self.content = None if root is None else self._convert_node(root, ())

    def format_location(self, key_path: KeyPath) -> str:
        """Format the file, line and keys. Keys that a short form omits are skipped."""
        existing_path: KeyPath = ()
        for key in key_path:
            if (*existing_path, key) in self._line_numbers:
                existing_path = (*existing_path, key)
        if not existing_path:
            return str(self._path)
        keys = ".".join(key for key in existing_path if isinstance(key, str))
        return f"{self._path}, line {self._line_numbers[existing_path]} ({keys})"

    def _parse_file(self) -> yaml.Node | None:
        with self._path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise HpoptError(
                f"{self._path} exceeds 1 MiB, the limit for an experiment. "
                "For a data file, use `hpopt tune`."
            )
        try:
            return yaml.compose(content, _Loader)
        except yaml.MarkedYAMLError as error:
            marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
            lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
            raise HpoptError(
                f"{self._path}, line {lines}: {error.problem}. "
                "Check the colons, brackets and indentation (spaces, not tabs)."
            ) from None
        except yaml.YAMLError:
            raise HpoptError(f"{self._path} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise HpoptError(f"{self._path} is nested more than {MAX_DEPTH} deep.") from None

    def _convert_node(self, node: yaml.Node, key_path: KeyPath) -> Any:
        self._value_count += 1
        if len(key_path) > MAX_DEPTH or self._value_count > MAX_VALUES:
            raise self._make_error(
                node, f"an experiment has at most {MAX_VALUES:,} values, nested {MAX_DEPTH} deep."
            )
        tag = node.tag.removeprefix(_TAG_PREFIX)
        if isinstance(node, yaml.MappingNode) and tag == "map":
            return self._convert_mapping(node, key_path)
        if isinstance(node, yaml.SequenceNode) and tag == "seq":
            return self._convert_sequence(node, key_path)
        if isinstance(node, yaml.ScalarNode) and tag in ("?", "str", *_TYPES_BY_TAG):
            return self._convert_scalar(node, tag, key_path)
        raise self._make_error(node, f"the tag {node.tag} is not supported here. Remove it.")

    def _convert_scalar(self, node: yaml.ScalarNode, tag: str, key_path: KeyPath) -> Any:
        if tag == "str":
            return node.value
        value = _parse_scalar(node.value)
        if tag == "?":
            return node.value if value is not None and self._is_string_key(key_path) else value
        if tag == "float" and type(value) is int:
            return float(value)
        if type(value) is not _TYPES_BY_TAG[tag]:
            raise self._make_error(node, f"{node.value!r} does not match its tag !!{tag}.")
        return value

    def _convert_sequence(self, node: yaml.SequenceNode, key_path: KeyPath) -> list[Any]:
        items = []
        for index, item in enumerate(node.value):
            self._line_numbers[*key_path, index] = item.start_mark.line + 1
            if isinstance(item, yaml.ScalarNode):  # a list of names is short for a mapping
                self._line_numbers[*key_path, item.value] = item.start_mark.line + 1
            items.append(self._convert_node(item, (*key_path, index)))
        return items

    def _convert_mapping(self, node: yaml.MappingNode, key_path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        key_lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._make_error(key_node, "a key must be a name. Check for doubled braces.")
            key = key_node.value.strip()
            if key in key_lines:
                raise self._make_error(
                    key_node, f"the key {key!r} is also on line {key_lines[key]}. Remove one."
                )
            key_lines[key] = self._line_numbers[*key_path, key] = key_node.start_mark.line + 1
            value = self._convert_node(value_node, (*key_path, key))
            if key != "<<":
                mapping[key] = value
            elif isinstance(value, dict):
                mapping = value | mapping
            else:
                raise self._make_error(value_node, "<< must be one mapping, such as *shared.")
        return mapping

    def _make_error(self, node: yaml.Node, message: str) -> HpoptError:
        return HpoptError(f"{self._path}, line {node.start_mark.line + 1}: {message}")


def _parse_scalar(text: str) -> Any:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if text == "None":  # Python's spelling. Lowercase `none` is a value of some options.
        return None
    if _INTEGER_PATTERN.fullmatch(text):
        return int(text)
    if _PREFIXED_INTEGER_PATTERN.fullmatch(text):
        return int(text, base=0)
    if _NON_FINITE_PATTERN.fullmatch(text):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT_PATTERN.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if _parse_scalar(data) == data else '"'
        return self.represent_scalar(f"{_TAG_PREFIX}str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(content: Any, flow_style: bool | None = None) -> str:
    """Format `content` so that `YamlDocument` reads the same values."""
    return yaml.dump(
        content,
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=flow_style,
        allow_unicode=True,
        width=98,
    )
