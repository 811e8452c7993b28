"""How hot loops are compiled.

Kernels release the GIL, so that threads run them side by side and the explorer keeps drawing. They compile on
first use and are cached on disk. Call each with one set of argument types: another set compiles it again.

numba would optimise each function that a kernel calls, wrap it for Python and turn it into machine code, and
then do that again in each caller, at every depth. Here a callee, ours or numba's own, is only translated, and
the rest is done once, in the kernel that Python called.
"""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

from numba import types
from numba.core import codegen, compiler, event, registry

from engine.progress import compiling, stopwatch
from engine.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

# Without checks for division by zero, loops vectorise. Without a wrapper for C callers, compiling is quicker.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
_VECTOR_BYTES = 64


def kernel(function: Function) -> Function:
    """Compile with fused multiply-adds, and otherwise the arithmetic as written."""
    return cast(Function, _Kernel(function, fastmath={"contract"}))


def summing_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, without which a reduction does not vectorise."""
    return cast(Function, _Kernel(function, fastmath={"contract", "reassoc", "nsz"}))


def inline(function: Function) -> Function:
    """Compile a helper into its callers: a call that stays a call stops a loop from vectorising.

    It borrows its caller's arrays without counting references, so it cannot make or return one.
    """
    return cast(Function, _Kernel(function, fastmath={"contract"}, forceinline=True, _nrt=False))


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it."""

    def __init__(self, function: Callable[..., object], **options: object) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=_Compiler)
        self._cache = KernelCache(function)  # what `cache=True` sets; numba has no public hook for it

    @cached_property
    def _callee(self) -> "_Callee":
        return _Callee(self.py_func, targetoptions=self.targetoptions | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)


class _Callee(registry.CPUDispatcher):  # type: ignore[misc]
    """A function as kernels call it."""

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        """numba would compile it anew for each constant that is passed."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., object]) -> Any:
        """numba compiles under one lock, so any library that is made meanwhile is a callee's."""
        generator = self.state.targetctx.codegen()
        self.state.library = _Library(generator, function.__qualname__)
        self.state.library.enable_object_caching()
        generator._library_class = _CalleeLibrary
        try:
            return super().compile_extra(function)
        finally:
            del generator._library_class


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        """Align each frame, or vectors are spilled across cache lines and pages.

        That slows annealing by 5% to 70%, depending on the depth of the caller's stack.
        """
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("nounwind")  # as all are; llvmlite prints no alignment by itself
                function.attributes.alignstack = _VECTOR_BYTES
        super().add_ir_module(module)


class _CalleeLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # sets a copy aside for the callers
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # which LLVM emits no code for
        super()._finalize_final_module()


class _Span(event.Listener, threading.local):  # type: ignore[misc]
    """Calls `begin` and `end` around the outermost of a thread's nested numba events."""

    def __init__(self, begin: Callable[[], None], end: Callable[[], None]) -> None:
        self._begin, self._end, self._depth = begin, end, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._begin()

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._end()


event.register("numba:compile", _Span(compiling.set, compiling.clear))
event.register("numba:compiler_lock", _Span(stopwatch.pause, stopwatch.resume))
