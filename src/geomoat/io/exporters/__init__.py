"""The formats of the option `to`. Each is a module with `write(outcome, options, folder)`, listed in `EXPORTS`."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from geomoat.model.catalog import Catalog
from geomoat.model.diagnostics import option
from geomoat.model.errors import needs_locations
from geomoat.model.outcome import Outcome
from geomoat.model.stages import EXPORTS, OutputOptions


def check_exports(names: Collection[str], catalog: Catalog) -> None:
    """Refuse a format that these items cannot be written in, whatever their splits."""
    for name in names:
        if EXPORTS.get(name) and catalog.footprints is None:
            raise needs_locations(option("to", name))
    if "areas" in names:
        import_module(f"{__name__}.areas").check(catalog)


def export(name: str, outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    """Write the outcome into the folder in the named format."""
    check_exports([name], outcome.catalog)
    import_module(f"{__name__}.{name}").write(outcome, options, folder)
