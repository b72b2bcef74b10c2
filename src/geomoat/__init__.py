"""Train, validation and test splits that are apart on the ground, balanced in classes and checked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geomoat.model.errors import GeomoatError, InfeasibleError, InputError
from geomoat.version import __version__

if TYPE_CHECKING:
    from geomoat.api import (
        Result,
        SpatialKFold,
        audit,
        estimate_range,
        export,
        optimize_split,
        score,
        split,
        tile,
        withhold,
    )

__all__ = [
    "GeomoatError",
    "InfeasibleError",
    "InputError",
    "Result",
    "SpatialKFold",
    "__version__",
    "audit",
    "estimate_range",
    "export",
    "optimize_split",
    "score",
    "split",
    "tile",
    "withhold",
]


def __getattr__(name: str) -> Any:
    """The functions are imported on first use, so that `geomoat --help` does not wait for Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'geomoat' has no attribute {name!r}")
    return getattr(import_module("geomoat.api"), name)


def __dir__() -> list[str]:
    return __all__
