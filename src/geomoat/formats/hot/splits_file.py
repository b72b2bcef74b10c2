"""HOT's splits.json, and the five settings that it shares with the `split:` section of HOT's config."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from geomoat.errors import InputError, suggestion
from geomoat.formats.hot.tiles import SPLITS
from geomoat.formats.trainers.documents import Record, read_document, record
from geomoat.settings import values

SPLITS_FILE = "splits.json"
_KEYS = ("settings", "tiles", "excluded", "geomoat")
REASONS = ("buffer", "shared_feature")
SETTINGS: dict[str, Callable[[Any], Any]] = {
    "regions_per_project": values.whole(3, 10_000),
    "validation_regions": values.whole(1),
    "test_regions": values.whole(1),
    "buffer_meters": values.number,
    "exclude_shared_features": values.switch,
}


class Splits(NamedTuple):
    settings: Mapping[str, Any]
    tiles: Mapping[str, str]
    excluded: Mapping[str, str]
    made: Mapping[str, Any]
    """The method and the seed, if geomoat made the split. HOT's tool ignores this key."""

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(dict(zip(_KEYS, self, strict=True)), indent=2) + "\n")


def parse_settings(given: Mapping[Any, Any], origin: str) -> Record:
    """The settings that have a value, checked."""
    parsed = {}
    for key, value in given.items():
        if key not in SETTINGS:
            hint = suggestion(str(key), SETTINGS) or f" The keys are {', '.join(SETTINGS)}."
            raise InputError(f"{origin} has the unknown key {key!r}.{hint}")
        if value is not None:
            try:
                parsed[key] = SETTINGS[key](value)
            except ValueError as error:
                raise InputError(f"{origin} has {key}: {value}; {error}.") from error
    return parsed


def read_splits(path: Path) -> Splits:
    document = read_document(path)
    splits = Splits(*(record(document, key, path) for key in _KEYS))
    again = "Make it again with: geomoat hot --generate-splits --overwrite"
    if not splits.tiles:
        raise InputError(f"{path} assigns no tiles. {again}")
    for listed, allowed in ((splits.tiles, SPLITS), (splits.excluded, REASONS)):
        for tile, value in listed.items():
            if value not in allowed:
                raise InputError(f"{path} gives {tile} as {value!r}, which is none of {', '.join(allowed)}. {again}")
    if both := splits.tiles.keys() & splits.excluded.keys():
        raise InputError(f"{path} both assigns and excludes {min(both)}. {again}")
    return splits._replace(settings=parse_settings(splits.settings, f"'settings' in {path}"))
