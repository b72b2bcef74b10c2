"""Train, validation and test splits that are apart on the ground, balanced in classes and checked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geomoat.errors import GeomoatError, InfeasibleError, InputError
from geomoat.version import __version__

if TYPE_CHECKING:
    from geomoat.commands.audit import audit
    from geomoat.commands.cross_validation import SpatialKFold
    from geomoat.commands.export import export
    from geomoat.commands.optimize import optimize_split
    from geomoat.commands.range import estimate_range
    from geomoat.commands.split import split
    from geomoat.commands.withhold import withhold
    from geomoat.result import Result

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
    "split",
    "withhold",
]

# Imported on first use, so that `geomoat --help` does not wait for Numba.
_HOMES = {
    "Result": "result",
    "SpatialKFold": "commands.cross_validation",
    "audit": "commands.audit",
    "estimate_range": "commands.range",
    "export": "commands.export",
    "optimize_split": "commands.optimize",
    "split": "commands.split",
    "withhold": "commands.withhold",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geomoat' has no attribute {name!r}")
    return getattr(import_module(f"geomoat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
