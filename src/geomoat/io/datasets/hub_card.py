"""The card of a Hugging Face dataset, whose configs list the shards of each split."""

import hashlib
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from geomoat.compute.workers import on_threads
from geomoat.io.documents import parse_yaml
from geomoat.io.links import unique_names
from geomoat.io.storage import Stored, as_path, checksum
from geomoat.model.diagnostics import listing, tell
from geomoat.model.errors import InputError

_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---[^\n]*\n?(.*)", re.DOTALL)
_NOTE = "> geomoat split this dataset again; see `split.json`. Any splits described below are the earlier ones.\n\n"


@dataclass(frozen=True)
class DatasetCard:
    """A README.md: its YAML front matter, and the text below."""

    path: Stored
    metadata: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def read(cls, path: Stored) -> Self:
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        found = _FRONT_MATTER.fullmatch(text)
        metadata = parse_yaml(found[1].encode(), as_path(path)) if found else None
        return cls(path, metadata, found[2]) if found and isinstance(metadata, dict) else cls(path, {}, text)

    def for_files(self, paths: Sequence[str]) -> Self:
        """The card with the one config to read: of those that have any of these files, the only one or the default."""
        present = [each for each in _mappings(self.metadata.get("configs")) if any(_files(each, paths))]
        usual = [each for each in present if each.get("default") or each.get("config_name") == "default"] or present
        names = listing(each.get("config_name") for each in present)
        if len(usual) > 1:
            raise InputError(f"{self.path} has several configs ({names}). Give the folder or the files of one of them.")
        if len(present) > 1:
            tell(f"{self.path} has several configs ({names}). Reading the default, {usual[0].get('config_name')!r}.")
        return replace(self, metadata={**self.metadata, "configs": usual})

    def files(self, paths: Sequence[str]) -> list[tuple[str | None, str]]:
        """Those of the paths that the configs list, each after its split if they name one."""
        return [found for config in _mappings(self.metadata.get("configs")) for found in _files(config, paths)]

    def write(self, shards: Mapping[str, list[str]], columns: Collection[str], path: Path) -> None:
        """Write the card with new splits.

        The old sizes are left out, as are features that lack a column, because `load_dataset` would refuse them.
        """
        import yaml

        metadata = {key: value for key, value in self.metadata.items() if key != "dataset_info"}
        name = next((each.get("config_name") for each in _mappings(self.metadata.get("configs"))), "default")
        for info in _mappings(self.metadata.get("dataset_info")):
            described = {str(feature.get("name")) for feature in _mappings(info.get("features"))}
            if info.get("config_name", name) == name and described.issuperset(columns):
                metadata["dataset_info"] = {"features": info["features"]}
        metadata["configs"] = configs(shards, path.parent)
        front = yaml.safe_dump(metadata, allow_unicode=True, sort_keys=False)
        path.write_text(f"---\n{front}---\n{_NOTE}{self.text.removeprefix(_NOTE)}", "utf-8")


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _mappings(value: object) -> list[Mapping[str, Any]]:
    return [each for each in _as_list(value) if isinstance(each, dict)]


def _files(config: Mapping[str, Any], paths: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """The split and path of each of `paths` that a config lists. A pattern can name no other file."""
    folder = str(config.get("data_dir") or "")
    for split, patterns in _patterns(config.get("data_files") or ("**" if folder else [])):
        for pattern in _as_list(patterns):
            parts = posixpath.normpath(posixpath.join(folder, str(pattern))).split("/")
            yield from ((split, path) for path in paths if _matches(parts, path.split("/")))


def _patterns(data_files: object) -> Iterator[tuple[str | None, object]]:
    """Each split in `data_files`, or None, with its patterns.

    `data_files` is a pattern, a list of them, a list of splits with their paths, or a mapping of split to paths.
    """
    for entry in _as_list(data_files):
        if not isinstance(entry, dict):
            yield None, entry
        elif "path" in entry:
            yield str(entry.get("split", "train")), entry["path"]
        else:
            yield from ((str(split), patterns) for split, patterns in entry.items())


def _matches(pattern: Sequence[str], path: Sequence[str]) -> bool:
    """Whether a path matches a glob, both given as parts. `*` stays within a name; `**` is any number of folders."""
    depths = {0}
    for part in pattern:
        if part == "**" and depths:
            depths = set(range(min(depths), len(path) + 1))
        else:
            depths = {depth + 1 for depth in depths if depth < len(path) and fnmatchcase(path[depth], part)}
    return len(path) in depths


def accepted_names(splits: Iterable[str]) -> dict[str, str]:
    """For each split, a name that `datasets` accepts."""
    special = {"val": "validation", "all": "all_"}
    given = list(splits)
    names = unique_names([special.get(split.lower(), re.sub(r"\W", "_", split)) for split in given])
    return dict(zip(given, names, strict=True))


def shard_names(splits: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each split, its accepted name and the path of its only shard."""
    return {split: (name, f"data/{name}-00000-of-00001.parquet") for split, name in accepted_names(splits).items()}


def configs(shards: Mapping[str, str | list[str]], folder: Path) -> list[dict[str, Any]]:
    """The config for shards that are written in a folder.

    It has their exact names, because discovery by pattern would take in any other file that mentions a split. It has
    their digest, because `datasets` keys its cache on the config, and would otherwise load an earlier split.
    """
    digests = on_threads(checksum, (folder / file for files in shards.values() for file in _as_list(files)))
    return [
        {
            "config_name": "default",
            "description": f"Content digest {hashlib.sha256(''.join(digests).encode()).hexdigest()}",
            "data_files": [{"split": name, "path": path} for name, path in shards.items()],
        }
    ]
