"""The cache of compiled code follows the content of the sources."""

import importlib
import os
import sys

import pytest

from hpopt.solvers import jit

CALLER_SOURCE = """
from hpopt.solvers.jit import jit
from jit_callee import get_constant, argument

@jit
def call_callee(argument):
    return get_constant()
"""
CALLEE_SOURCE = """
from collections import namedtuple
from numba.extending import register_jitable

{class_name} = namedtuple("{class_name}", ["field"])
argument = {class_name}(0)

@register_jitable
def get_constant():
    return {constant}
"""


@pytest.fixture
def run_with_callee(tmp_path, monkeypatch):
    """Return a function that rewrites the callee, imports the caller again and runs it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "jit_caller.py").write_text(CALLER_SOURCE)

    def run_caller(constant, mtime, class_name="Argument"):
        path = tmp_path / "jit_callee.py"
        path.write_text(CALLEE_SOURCE.format(constant=constant, class_name=class_name))
        os.utime(path, (mtime, mtime))
        jit._hash_sources.cache_clear()
        importlib.invalidate_caches()
        caller = importlib.import_module("jit_caller")
        dispatcher = caller.call_callee
        result = dispatcher(caller.argument)
        del sys.modules["jit_caller"], sys.modules["jit_callee"]
        return result, "cached" if dispatcher.stats.cache_hits else "compiled"

    return run_caller


def test_jit_recompiles_changed_callee_with_same_mtime(run_with_callee):
    assert run_with_callee(constant=1, mtime=1000) == (1, "compiled")
    assert run_with_callee(constant=2, mtime=1000) == (2, "compiled")


def test_jit_recompiles_after_argument_class_is_renamed(run_with_callee):
    assert run_with_callee(constant=1, mtime=1000) == (1, "compiled")
    assert run_with_callee(constant=1, mtime=1000, class_name="Renamed") == (1, "compiled")


def test_jit_reuses_cache_when_only_mtime_changes(run_with_callee):
    assert run_with_callee(constant=1, mtime=1000) == (1, "compiled")
    assert run_with_callee(constant=1, mtime=2000) == (1, "cached")
