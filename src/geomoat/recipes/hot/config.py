"""The config of HOT's hot-oam-dataset. Its other top-level keys are that tool's own, and are left alone."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from geomoat.io.documents import read_yaml
from geomoat.model import values
from geomoat.model.diagnostics import suggestion
from geomoat.model.errors import InputError

SPLIT_KEYS: dict[str, Callable[[Any], Any]] = {
    "regions_per_project": values.whole(3, 10_000),
    "validation_regions": values.whole(1),
    "test_regions": values.whole(1),
    "buffer_meters": values.number,
    "exclude_shared_features": values.switch,
}
# HOT's own defaults for the last two are 0 and false, which leak. With no buffer, one is estimated.
DEFAULTS = {"regions_per_project": 10, "validation_regions": 1, "test_regions": 1, "exclude_shared_features": True}
_TOP_LEVEL_KEYS = ("split", "card", "negative_ratio", "dataset_version")


class Credit(NamedTuple):
    """Where a part of the dataset comes from, who must be credited for it, and its licence as an SPDX identifier."""

    name: str
    attribution: str
    license: str


OPENAERIALMAP = Credit("OpenAerialMap", "contributors of Open Imagery Network", "CC-BY-4.0")
OPENSTREETMAP = Credit("OpenStreetMap", "OpenStreetMap contributors", "ODbL-1.0")


@dataclass(frozen=True)
class HotConfig:
    given: Mapping[str, Any] = field(default_factory=dict)
    """The keys under `split:` that have a value."""
    card: Mapping[str, Any] = field(default_factory=dict)
    output_dir: Path | None = None
    negative_ratio: float | None = None
    """The most empty tiles that a project publishes for each of its labelled tiles."""
    dataset_version: str | None = None
    label_source: Credit = OPENSTREETMAP

    @classmethod
    def read(cls, path: Path) -> Self:
        document = _section(read_yaml(path, as_text=True), str(path))
        for key in document:
            name = str(key).strip().lower()
            if name in SPLIT_KEYS:  # its indentation is lost, and it would be taken for one of HOT's other keys
                raise InputError(f"In {path}, {key} belongs under 'split:'. Indent it there.")
            if name == "label_source":
                raise InputError(f"In {path}, {key} belongs under 'card:'. Indent it there.")
            meant = name.replace("-", "_").removesuffix("s")
            if key != meant and meant in _TOP_LEVEL_KEYS:
                raise InputError(f"In {path}, write {key!r} as {meant!r}.")
        origin = f"'split:' in {path}"
        folder, card = document.get("output_dir"), _section(document.get("card"), f"'card:' in {path}")
        config = cls(
            split_settings(_section(document.get("split"), origin), origin),
            card,
            values.path(folder) if isinstance(folder, str) else None,
            _value(document, "negative_ratio", values.number, path),
            _value(document, "dataset_version", _identifier, path),
            _value(card, "label_source", _label_source, f"'card:' in {path}") or OPENSTREETMAP,
        )
        if config.region_counts[0] < 1:
            raise InputError(
                f"{origin} leaves no region for training: regions_per_project must be more than "
                f"validation_regions + test_regions, which is {sum(config.region_counts[1:])}."
            )
        return config

    @property
    def split(self) -> dict[str, Any]:
        """The keys under `split:`, with their defaults."""
        return DEFAULTS | dict(self.given)

    @property
    def tasks(self) -> list[str]:
        """Those of the card's tasks that STAC's label extension has a name for."""
        given = self.card.get("tasks")
        given = given if isinstance(given, list) else [given]
        return [task for task in ("segmentation", "detection", "classification") if task in given]

    @property
    def region_counts(self) -> tuple[int, int, int]:
        """The number of regions in each project for train, validation and test."""
        validation, test = self.split["validation_regions"], self.split["test_regions"]
        return self.split["regions_per_project"] - validation - test, validation, test


def split_settings(given: Mapping[Any, Any], origin: str) -> dict[str, Any]:
    """The five settings, from a config or from splits.json, checked."""
    for key in given:
        if key not in SPLIT_KEYS:
            hint = suggestion(str(key).lower(), SPLIT_KEYS) or f" The keys are {', '.join(SPLIT_KEYS)}."
            raise InputError(f"{origin} has the unknown key {key!r}.{hint}")
    return {key: _value(given, key, SPLIT_KEYS[key], origin) for key in given if given[key] is not None}


def _value(section: Mapping[Any, Any], key: str, parse: Callable[[Any], Any], origin: object) -> Any:
    """A key's parsed value, or None if it has none."""
    try:
        return None if section.get(key) is None else parse(section[key])
    except ValueError as error:
        raise InputError(f"{origin} has {key}: {section[key]}; {error}.") from error


def _identifier(value: object) -> str:
    """A version or a licence, checked, since the card shows it unescaped for programs to read."""
    if not isinstance(value, str) or not re.fullmatch(r"[0-9A-Za-z]+([._+-][0-9A-Za-z]+)*", value):
        raise ValueError("expected letters and digits with . _ + or - between them, as in 0.1.0 or CC-BY-4.0")
    return value


def _label_source(value: object) -> Credit:
    source = value if isinstance(value, dict) else {"name": value}
    name = source.get("name")
    attribution = source.get("attribution") or (OPENSTREETMAP.attribution if name == OPENSTREETMAP.name else name)
    if not (name and isinstance(name, str) and isinstance(attribution, str)):
        raise ValueError("expected 'name:' and 'attribution:' under it, each with a text")
    return Credit(name, attribution, _identifier(source.get("license") or OPENSTREETMAP.license))


def _section(section: object, origin: str) -> dict[Any, Any]:
    if section is not None and not isinstance(section, dict):
        raise InputError(f"{origin} must hold lines of the form 'key: value'.")
    return section or {}
