"""YOLO's data.yaml and class lists."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from geomoat.io.datasets.documents import as_list
from geomoat.io.datasets.pairing import read_lines
from geomoat.io.documents import read_json, read_yaml
from geomoat.io.tree import split_of_folder
from geomoat.model.errors import InputError

MOST_CLASSES = 100_000
MASKS = "masks"
IGNORED = 255
"""The value of a mask's pixels that belong to no class."""
_SPLITS = ("train", "val", "test")
# `download` is a script that Ultralytics would run, and it fetches the old split.
_REPLACED = (*_SPLITS, "valid", "validation", "minival", "path", "download", "names", "nc", "masks_dir")


@dataclass(frozen=True)
class YoloConfig:
    """What a data.yaml or a class list says."""

    path: Path | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    entries: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each split's folders and list files, as they are written."""
    base: str = ""
    """The value of `path` in data.yaml."""
    others: Mapping[Any, Any] = field(default_factory=dict)
    """The keys that are written back unchanged."""
    masks_dir: str = ""

    @classmethod
    def from_yaml(cls, path: Path) -> Self | None:
        with path.open("rb") as file:
            if not re.search(rb"\b(names|nc)[\"']?\s*:", file.read(1 << 20).replace(b"\0", b"")):
                return None
        document = read_yaml(path)
        if not isinstance(document, dict) or not document.keys() & {"names", "nc"}:
            return None
        entries = {
            split: [str(entry).replace("\\", "/") for entry in as_list(value)]
            for key, value in document.items()
            if value and (split := split_of_folder(str(key)))
        }
        others = {key: value for key, value in document.items() if key not in _REPLACED}
        base, masks_dir = (str(document.get(key) or "").replace("\\", "/") for key in ("path", "masks_dir"))
        return cls(path, _names(document, path), entries, base, others, masks_dir)

    @classmethod
    def from_list(cls, path: Path) -> Self:
        return cls(path, dict(enumerate(filter(None, read_lines(path)))))

    @cached_property
    def label_mapping(self) -> dict[int, int]:
        """The class number for each pixel value of a mask, where the two differ."""
        try:
            given = (self.others.get("label_mapping") or {}).items()
            return {int(old): IGNORED if new in (None, "ignore_label") else int(new) for old, new in given}
        except (AttributeError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"In {self.path}, 'label_mapping' must map numbers to numbers or ignore_label.") from error

    def locate(self, entry: str) -> list[Path]:
        """Where an entry may be, the likeliest first. Roboflow writes '../train' for the folder beside the file."""
        beside = entry.removeprefix("../")
        forms = (entry, beside) if self.base else (beside, entry)
        return [root / form for form in forms for root in self._roots]

    @cached_property
    def _roots(self) -> list[Path]:
        """The folders that `path` may mean. One in Ultralytics' datasets folder counts if no nearer one has data."""
        here = self.path.absolute().parent if self.path else Path.cwd()
        if not self.base:
            return [here]
        near = [here / self.base, here, Path(self.base).absolute()]
        entries = [entry for entries in self.entries.values() for entry in entries]
        if any((root / entry).exists() for root in near for entry in entries):
            return near
        return near + [root for folder in _datasets_folders(here) if (root := folder / self.base).is_dir()][:1]

    def write(self, splits: Sequence[str], folder: Path) -> None:
        """Write data.yaml, or one file for each fold. It has no `path`, so Ultralytics looks beside the file."""
        import yaml

        for name, roles in _roles(splits).items():
            document = {role: f"{split}/images" for role, split in roles.items()}
            content = {**document, "nc": len(self.names), "names": dict(self.names), **self.others}
            content |= {"masks_dir": self.masks_dir} if self.masks_dir else {}
            (folder / name).write_text(yaml.safe_dump(content, allow_unicode=True, sort_keys=False), "utf-8")


def _datasets_folders(here: Path) -> list[Path]:
    """The places where Ultralytics may keep datasets.

    First the one in its settings, then those named `datasets` beside or above the file or the working folder.
    """
    homes = [os.environ.get("YOLO_CONFIG_DIR") or os.environ.get("XDG_CONFIG_HOME") or "~/.config"]
    homes += ["~/AppData/Roaming", "~/Library/Application Support"]
    files = (Path(home, "Ultralytics", "settings.json").expanduser() for home in homes)
    settings = [read_json(file) for file in files if file.is_file()]
    chosen = [Path(str(each["datasets_dir"])) for each in settings if isinstance(each, dict) and "datasets_dir" in each]
    return chosen + [above / "datasets" for start in (here, Path.cwd()) for above in (start, *start.parents)]


def _names(document: Mapping[Any, Any], path: Path) -> dict[int, str]:
    given = document.get("names") or {}
    if isinstance(given, list):
        given = dict(enumerate(given))
    if not isinstance(given, dict) or not all(re.fullmatch(r"[0-9]{1,5}", str(number)) for number in given):
        raise InputError(f"In {path}, 'names' must be a list, or names by class numbers below {MOST_CLASSES:,}.")
    if not given and isinstance(document.get("nc"), int):
        return {number: str(number) for number in range(min(document["nc"], MOST_CLASSES))}
    return dict(sorted((int(number), str(number if name is None else name)) for number, name in given.items()))


def _roles(splits: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each file, the split behind each of its keys. Ultralytics needs train and val, whatever they are called."""
    folds = [name.removesuffix("_train") for name in splits if name.endswith("_train")]
    folds = [fold for fold in folds if f"{fold}_test" in splits]
    rest = [name for name in splits if name.rpartition("_")[0] not in folds]
    named = {role: name for name in reversed(rest) if (role := split_of_folder(name))}
    if folds:
        held_out = {"test": named.get("test", rest[-1])} if rest else {}
        return {f"{fold}.yaml": {"train": f"{fold}_train", "val": f"{fold}_test", **held_out} for fold in folds}
    named = {role: name for role, name in named.items() if name != rest[0]} | {"train": rest[0]}  # it comes first
    unnamed = [name for name in rest if name not in named.values()]
    for role in _SPLITS:
        if role not in named and unnamed:
            named[role] = unnamed.pop(0)
    if "val" not in named and "test" in named:
        named["val"] = named.pop("test")
    return {"data.yaml": {role: named[role] for role in _SPLITS if role in named}}
