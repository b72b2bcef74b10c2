"""How kernels are compiled: once, into an on-disk cache, and free of the interpreter lock."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from geomoat.model.diagnostics import tell

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}

wide = cast(Callable[[Any], int], np.int64)
"""Casts a literal or a narrow integer to int64, so that the function that gets it is compiled for one type only."""


class _QuickCache(FunctionCache):
    """Numba sets up its whole compiler before it reads its cache. Code that does not allocate needs none of that."""

    def load_overload(self: Any, sig: object, target_context: object) -> object:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function, *, allocates: bool = False) -> Function:
    """A compiled function that Python calls. Unless it allocates, it keeps no reference counts, and compiles faster."""
    options: dict[str, Any] = {"nogil": True, "_nrt": allocates, **OPTIONS}
    compiled: Any = numba.njit(function, **options)
    compiled._compilation_chain_init_hook = lambda: None  # it searches every installed package for extensions of Numba
    cache_type: Any = FunctionCache if allocates else _QuickCache
    with suppress(RuntimeError):  # neither the install folder nor the user's cache folder is writable
        compiled._cache = cache_type(function)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A function for kernels to call. It may not allocate, which spares it reference counting on every call."""
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(function, **options))


def inlined(function: Function) -> Function:
    """As `inner`, for a large function with one caller. It is compiled only as a part of that, and so only once."""
    return cast(Function, numba.njit(function, inline="always"))


@cache
def _announce() -> None:
    tell("Compiling for this machine, which can take a minute. Later runs reuse it.")


class _FirstCompilation(event.Listener):
    def on_start(self, _: object) -> None:
        _announce()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
