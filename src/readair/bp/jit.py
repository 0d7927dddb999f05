"""The numba options of the kernels, and array views without reference counting.

numba invalidates a cached kernel only when the kernel's file changes. After editing this file, delete `__pycache__`.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import intrinsic
from numpy.typing import NDArray

logger = logging.getLogger(__name__)

_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "forceinline": True,
    "error_model": "numpy",
    # The other fastmath flags assume that no value is NaN or infinite, which would hide divergence.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


class _CompilationListener(event.Listener):
    """A numba listener that explains the delay when a kernel is not in the cache."""

    def on_start(self, compile_event: event.Event) -> None:
        """Log the warning if the function being compiled is one of readair's."""
        dispatcher = compile_event.data["dispatcher"]
        if dispatcher.py_func.__module__.startswith("readair."):
            _log_compilation_once(is_cached=dispatcher.stats.cache_path is not None)

    def on_end(self, compile_event: event.Event) -> None:
        """Ignore the event. The base class requires this method."""


@cache
def _log_compilation_once(is_cached: bool) -> None:
    """Log that the kernels are compiling, and whether the result will be cached."""
    if is_cached:
        detail = "Later runs use the cached result."
    else:
        detail = "To cache the result, set NUMBA_CACHE_DIR to a writable directory."
    logger.warning("Compiling numerical code for this machine, which takes several seconds. %s", detail)


# numba's listeners are process-wide. Any kernel call can trigger compilation, so there is no narrower scope.
event.register("numba:compile", _CompilationListener())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate `function` so that numba compiles it on first use, releases the GIL and caches the result on disk."""
    try:
        return cast(Function, numba.njit(cache=True, **_NUMBA_OPTIONS)(function))
    except RuntimeError:  # No cache directory is writable, so each process compiles.
        return cast(Function, numba.njit(**_NUMBA_OPTIONS)(function))


@intrinsic
def _cast_to_pointer(typing_context: Any, address: Any) -> Any:
    """Cast an integer address to `void *` in compiled code."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit the LLVM `inttoptr` instruction."""
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate_code


@kernel
def get_view(array: NDArray[Any], offset: int, shape: Any) -> NDArray[Any]:
    """Return `array.ravel()[offset:offset + size].reshape(shape)` without reference counting or bounds checks.

    Slicing and reshaping update an atomic reference count, which takes a third of a small network's training time.
    The view does not keep `array` alive, so it must not leave compiled code or outlive the last use of `array`.

    Args:
        array: A C-contiguous array.
        offset: The flat index of the view's first element.
        shape: The shape of the view: an integer or a tuple.

    Returns:
        A writable view of the memory of `array`.
    """
    address = np.intp(array.ctypes.data) + offset * array.itemsize
    pointer: Any = _cast_to_pointer(address)  # type: ignore[call-arg]
    view: NDArray[Any] = numba.carray(pointer, shape, array.dtype)
    return view
