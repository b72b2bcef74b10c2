"""How kernels are compiled: once, into an on-disk cache, and free of the interpreter lock."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from geomoat.model.diagnostics import tell

Function = TypeVar("Function", bound=Callable[..., Any])

wide = cast(Callable[[Any], int], np.int64)
"""Casts an element of a narrow array to int64, so that the function that gets it is compiled for one type only."""


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inner(function: Function) -> Function:
    """A compiled function for inner loops. It may not allocate, which spares it reference counting on every call."""
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", **options))


@cache
def _announce() -> None:
    tell("Compiling for this machine, which can take a minute. Later runs reuse it.")


class _FirstCompilation(event.Listener):
    def on_start(self, _: object) -> None:
        _announce()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
