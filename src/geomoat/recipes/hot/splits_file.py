"""HOT's splits.json: the split of each tile, why the others are excluded, and the five settings that made it so."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from geomoat.io.datasets.documents import read_document, record
from geomoat.model.errors import InputError
from geomoat.recipes.hot.config import split_settings
from geomoat.recipes.hot.tiles import SPLITS

SPLITS_FILE = "splits.json"
MAKE_AGAIN = "Make it again with: geomoat hot --generate-splits --overwrite"
_KEYS = ("settings", "tiles", "excluded", "geomoat")
REASONS = ("buffer", "shared_feature")


class Splits(NamedTuple):
    settings: Mapping[str, Any]
    tiles: Mapping[str, str]
    excluded: Mapping[str, str]
    made: Mapping[str, Any]
    """The method and the seed, if geomoat made the split. HOT's tool ignores this key."""

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(dict(zip(_KEYS, self, strict=True)), indent=2) + "\n")


def read_splits(path: Path) -> Splits:
    document = read_document(path)
    splits = Splits(*(record(document, key, path) for key in _KEYS))
    if not splits.tiles:
        raise InputError(f"{path} assigns no tiles. {MAKE_AGAIN}")
    for section, allowed in ((splits.tiles, SPLITS), (splits.excluded, REASONS)):
        for tile, value in section.items():
            if value not in allowed:
                raise InputError(
                    f"{path} gives {tile} as {value!r}, which is none of {', '.join(allowed)}. {MAKE_AGAIN}"
                )
    if both := splits.tiles.keys() & splits.excluded.keys():
        raise InputError(f"{path} both assigns and excludes {min(both)}. {MAKE_AGAIN}")
    return splits._replace(settings=split_settings(splits.settings, f"'settings' in {path}"))
