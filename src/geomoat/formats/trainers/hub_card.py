"""What the `datasets` library keeps beside the rows: a card that lists the shards, and the features of a schema."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from geomoat.errors import InputError, listing
from geomoat.formats.links import distinct
from geomoat.formats.storage import Stored, as_path
from geomoat.settings.documents import parse_yaml

_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---[^\n]*\n?(.*)", re.DOTALL)
_NOTE = "> geomoat split this dataset again; see `split.json`. Any splits described below are the earlier ones.\n\n"


@dataclass(frozen=True)
class Card:
    path: Stored
    metadata: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def read(cls, path: Stored) -> Self:
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        found = _FRONT_MATTER.fullmatch(text)
        metadata = parse_yaml(found[1].encode(), as_path(path)) if found else None
        return cls(path, metadata, found[2]) if found and isinstance(metadata, dict) else cls(path, {}, text)

    def _config(self) -> Mapping[str, Any]:
        configs = _mappings(self.metadata.get("configs"))
        usual = [each for each in configs if each.get("default") or each.get("config_name") == "default"] or configs
        if len(usual) > 1:
            names = listing(each.get("config_name") for each in usual)
            raise InputError(f"{self.path} has several configs ({names}). Give the folder of one of them.")
        return usual[0] if usual else {}

    def patterns(self) -> Iterator[tuple[str, str]]:
        """Each split with each pattern for its shards."""
        for entry in _mappings(self._config().get("data_files")):
            paths = entry.get("path")
            yield from (
                (str(entry.get("split")), str(path)) for path in (paths if isinstance(paths, list) else [paths])
            )

    def write(self, shards: Mapping[str, list[str]], path: Path) -> None:
        """The same card with new splits. The old sizes must go, since `load_dataset` checks them."""
        import yaml

        metadata = {key: value for key, value in self.metadata.items() if key != "dataset_info"}
        name = self._config().get("config_name", "default")
        for info in _mappings(self.metadata.get("dataset_info")):
            if info.get("config_name", name) == name and "features" in info:
                metadata["dataset_info"] = {"features": info["features"]}
        metadata["configs"] = configs(shards)
        front = yaml.safe_dump(metadata, allow_unicode=True, sort_keys=False)
        path.write_text(f"---\n{front}---\n{_NOTE}{self.text.removeprefix(_NOTE)}", "utf-8")


def _mappings(value: object) -> list[Mapping[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def accepted_names(splits: Iterable[str]) -> dict[str, str]:
    """For each split, a name that `datasets` accepts."""
    special = {"val": "validation", "all": "all_"}
    given = list(splits)
    names = distinct([special.get(split.lower(), re.sub(r"\W", "_", split)) for split in given])
    return dict(zip(given, names, strict=True))


def shard_names(splits: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each split, its accepted name and the path of its only shard."""
    return {split: (name, f"data/{name}-00000-of-00001.parquet") for split, name in accepted_names(splits).items()}


def configs(shards: Mapping[str, str | list[str]]) -> list[dict[str, Any]]:
    """Exact names, because discovery by pattern would take in any other file that mentions a split."""
    return [{"config_name": "default", "data_files": [{"split": name, "path": path} for name, path in shards.items()]}]


def class_names(schema: pa.Schema, column: Sequence[str]) -> list[str]:
    """The names of a ClassLabel, given the path to it through any structs and lists; nothing for other features."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        for name in column:
            feature = feature[name].get("feature", feature[name])
        return [str(name) for name in feature["names"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
