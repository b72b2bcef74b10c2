"""The formats of `--to`. Each is one module with `write(outcome, path)`, and one line here."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from geomoat.errors import InputError, suggestion
from geomoat.outcome import Outcome


class Target(NamedTuple):
    path: str
    """The file or folder that it becomes in the output folder."""
    needs_locations: bool


TARGETS = {
    "parquet": Target("parquet", needs_locations=False),
    "geoparquet": Target("footprints.parquet", needs_locations=True),
    "gpkg": Target("footprints.gpkg", needs_locations=True),
    "stac": Target("stac", needs_locations=True),
}


def check_targets(names: Iterable[str]) -> None:
    for name in names:
        if name not in TARGETS:
            raise InputError(f"--to {name}: expected one of {', '.join(TARGETS)}.{suggestion(name, TARGETS)}")


def write_target(name: str, outcome: Outcome, folder: Path) -> None:
    check_targets([name])
    if TARGETS[name].needs_locations and outcome.catalog.footprints is None:
        raise InputError(
            f"--to {name} needs locations. Give them with --xy, --bbox, --geometry, --tile-id or --images."
        )
    import_module(f"{__name__}.{name}").write(outcome, folder / TARGETS[name].path)
