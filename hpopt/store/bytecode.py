"""What a function computes and refers to, independent of comments, docstrings and layout.

Bytecode is used because source is unavailable in an interactive session, and stale after an edit.
"""

import dis
import site
import sys
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

_LAYOUT_OPERATIONS = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "RESUME"}
_MUTATING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"}

type Instruction = tuple[str, Any]


def is_user_module(name: str) -> bool:
    """Return whether a module is outside hpopt, the standard library and site-packages."""
    if name == "__main__":
        return True
    package = name.partition(".")[0]
    if package == "hpopt" or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(name) or sys.modules.get(package)
    path = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return path is None or is_user_path(path)


@cache
def is_user_path(path: str) -> bool:
    directories = [*site.getsitepackages(), site.getusersitepackages()]
    is_installed = "site-packages" in Path(path).parts
    return not (is_installed or any(map(Path(path).is_relative_to, directories)))


def list_instructions(code: CodeType) -> list[Instruction]:
    """List the signature and the (operation, argument) pairs of `code` and its nested code."""
    keyword_end = code.co_argcount + code.co_kwonlyargcount
    instructions: list[Instruction] = [("SIGNATURE", code.co_varnames[:keyword_end])]
    offsets = []
    pairs = []
    for instruction in dis.get_instructions(code):
        for pair in _normalize_instruction(instruction):
            offsets.append(instruction.offset)
            pairs.append((*pair, instruction.jump_target))
    for operation, argument, jump_target in pairs:
        if jump_target is not None:
            instructions.append((operation, bisect_left(offsets, jump_target)))
        elif isinstance(argument, CodeType):
            instructions += list_instructions(argument)
        elif operation == "STORE_NAME" and argument in ("__firstlineno__", "__doc__"):
            instructions.pop()  # in the body of a nested class
        else:
            instructions.append((operation, argument))
    return instructions


def _normalize_instruction(instruction: dis.Instruction) -> Iterator[Instruction]:
    operation = instruction.opname.replace("_BORROW", "")
    if operation.count("_FAST") == 2:  # fused only where both are on one line
        first, second, _ = operation.split("_FAST")
        yield from zip((f"{first}_FAST", f"{second[1:]}_FAST"), instruction.argval, strict=True)
    elif operation not in _LAYOUT_OPERATIONS:
        yield operation, instruction.argval


def get_arguments(instructions: list[Instruction], *operations: str) -> list[str]:
    """Return the distinct arguments of `operations`, sorted."""
    return sorted({argument for operation, argument in instructions if operation in operations})


def find_mutated_names(instructions: list[Instruction]) -> set[str]:
    """Find the variables that the code assigns or modifies, such as counters, logs and caches."""
    names = set(get_arguments(instructions, "STORE_GLOBAL", "STORE_DEREF"))
    for index, (operation, name) in enumerate(instructions):
        if operation not in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR"):
            continue
        match instructions[index + 1 : index + 4]:
            case [("LOAD_ATTR", method), *_] if method in _MUTATING_METHODS:
                names.add(name)
            case [(load, _), ("STORE_SUBSCR", _), *_] if load.startswith("LOAD_"):
                names.add(name)
            case [_, ("COPY", 2), ("COPY", 2)]:  # name[key] += value
                names.add(name)
    return names
