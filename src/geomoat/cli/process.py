"""What the command may do to a process of its own, and the library may not."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

UNUSED = ("pandas", "geopandas", "coverage")
"""PyArrow, pyogrio and Numba import these wherever they are installed, and do without them elsewhere."""
SELDOM_USED = ("numpy.f2py", "numpy.testing")
"""SciPy imports these with the rest of NumPy. They are loaded once something in them is asked for."""


class _FewerImports:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in UNUSED:
            raise ModuleNotFoundError(f"the geomoat command does not use {name}", name=name)
        spec = PathFinder.find_spec(name, path) if name in SELDOM_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def prepare_for_a_short_life() -> None:
    sys.meta_path.insert(0, _FewerImports)
    # Idle BLAS threads spin on the cores that the search needs, and no product here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(400_000)  # or the libraries' objects are searched for garbage again and again as they load
