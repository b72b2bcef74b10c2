"""The formats of the option `to`. Each is a module with `write(outcome, options, folder)`, listed in `EXPORTS`."""

from importlib import import_module
from pathlib import Path

from geomoat.model.diagnostics import option
from geomoat.model.errors import needs_locations
from geomoat.model.outcome import Outcome
from geomoat.model.stages import EXPORTS, OutputOptions


def export(name: str, outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    """Write the outcome into the folder in the named format."""
    if EXPORTS[name] and outcome.catalog.footprints is None:
        raise needs_locations(option("to", name))
    import_module(f"{__name__}.{name}").write(outcome, options, folder)
