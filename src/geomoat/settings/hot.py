"""The config of HOT's hot-oam-dataset. Its other top-level keys are that tool's own, and are left alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from geomoat.errors import InputError, suggestion
from geomoat.settings import values
from geomoat.settings.documents import read_yaml

SPLIT_KEYS: dict[str, Callable[[Any], Any]] = {
    "regions_per_project": values.whole(3, 10_000),
    "validation_regions": values.whole(1),
    "test_regions": values.whole(1),
    "buffer_meters": values.number,
    "exclude_shared_features": values.switch,
}
# HOT's own defaults for the last two are 0 and false, which leak. With no buffer, one is estimated.
DEFAULTS = {"regions_per_project": 10, "validation_regions": 1, "test_regions": 1, "exclude_shared_features": True}


@dataclass(frozen=True)
class HotConfig:
    given: Mapping[str, Any] = field(default_factory=dict)
    """The keys under `split:` that have a value."""
    card: Mapping[str, Any] = field(default_factory=dict)
    output_dir: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        document = _section(read_yaml(path, as_text=True), str(path))
        for key in document:
            name = str(key).strip().lower()
            if name in SPLIT_KEYS:  # its indentation is lost, and it would be taken for one of HOT's other keys
                raise InputError(f"In {path}, {key} belongs under 'split:'. Indent it there.")
            if key not in ("split", "card") and name in ("split", "splits", "card"):
                raise InputError(f"In {path}, write {key!r} as {name.removesuffix('s')!r}.")
        origin = f"'split:' in {path}"
        folder = document.get("output_dir")
        config = cls(
            split_settings(_section(document.get("split"), origin), origin),
            _section(document.get("card"), f"'card:' in {path}"),
            values.path(folder) if isinstance(folder, str) else None,
        )
        if config.region_counts[0] < 1:
            raise InputError(
                f"{origin} leaves no region for training: regions_per_project must be more than "
                f"validation_regions + test_regions, which is {sum(config.region_counts[1:])}."
            )
        return config

    @property
    def split(self) -> dict[str, Any]:
        return DEFAULTS | dict(self.given)

    @property
    def region_counts(self) -> tuple[int, int, int]:
        """For train, validation and test."""
        validation, test = self.split["validation_regions"], self.split["test_regions"]
        return self.split["regions_per_project"] - validation - test, validation, test


def split_settings(given: Mapping[Any, Any], origin: str) -> dict[str, Any]:
    """The five settings, from a config or from splits.json, checked."""
    parsed = {}
    for key, value in given.items():
        if key not in SPLIT_KEYS:
            hint = suggestion(str(key).lower(), SPLIT_KEYS) or f" The keys are {', '.join(SPLIT_KEYS)}."
            raise InputError(f"{origin} has the unknown key {key!r}.{hint}")
        if value is not None:
            try:
                parsed[key] = SPLIT_KEYS[key](value)
            except ValueError as error:
                raise InputError(f"{origin} has {key}: {value}; {error}.") from error
    return parsed


def _section(section: object, origin: str) -> dict[Any, Any]:
    if section is not None and not isinstance(section, dict):
        raise InputError(f"{origin} must hold lines of the form 'key: value'.")
    return section or {}
