"""Helper functions that are optimized and compiled to machine code only as part of their caller.

For each function, Numba links in all its callees, optimizes the result and generates machine code.
A function that is n calls deep is thus compiled n + 1 times, which doubles the time of first use.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from hpopt.solvers.jit import jit

jit_entry_point = jit(_nrt=False, no_cfunc_wrapper=True)
"""Decorator for a function that only Python calls, and that allocates nothing."""


class _LinkOnlyLibrary(JITCodeLibrary):
    """LLVM IR for other libraries to link."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _compile_to_ir(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    # Scalar code gains nothing from these passes. Without SSA, a variable has a single type.
    flags.no_rewrites, flags.enable_ssa = True, False
    flags.error_model = "numpy"
    typing_context, target_context = cpu_target.typing_context, cpu_target.target_context
    library = _LinkOnlyLibrary(target_context.codegen(), function.__name__)
    return compiler.compile_extra(
        typing_context, target_context, function, argument_types, None, flags, {}, library
    )


def jit_helper[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call `function`, which takes positional arguments and allocates nothing."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, argument_types: Any, _: Any) -> Any:
            return _compile_to_ir(function, tuple(map(types.unliteral, argument_types))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = _compile_to_ir(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, types.Function(Template))
    return function
