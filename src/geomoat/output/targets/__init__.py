"""The formats of `--to`. Each is one module with `write(outcome, path)`, and one line in `settings/targets.py`."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from geomoat.errors import InputError, needs_locations, suggestion
from geomoat.outcome import Outcome
from geomoat.settings.targets import TARGETS


def check_targets(names: Iterable[str]) -> None:
    for name in names:
        if name not in TARGETS:
            raise InputError(f"--to {name}: expected one of {', '.join(TARGETS)}.{suggestion(name, TARGETS)}")


def write_target(name: str, outcome: Outcome, folder: Path) -> None:
    check_targets([name])
    if TARGETS[name].needs_locations and outcome.catalog.footprints is None:
        raise needs_locations(f"--to {name}")
    import_module(f"{__name__}.{name}").write(outcome, folder / TARGETS[name].path)
