"""YOLO: a text file of boxes, polygons, oriented boxes or poses for each image, or a mask."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.datasets.dataset import Dataset, ImageTable, ObjectTable, OutputImage, images_by_split, texts
from geomoat.io.datasets.label_files import NUMBER, Lines, any_starts_like, read_utf8, write_small
from geomoat.io.datasets.pairing import (
    LABEL_FOLDER,
    Pair,
    folder_of,
    images_of,
    is_in,
    item_images,
    pair_up,
    pairing_key,
    read_list,
    splits_from_folders,
    splits_from_lists,
)
from geomoat.io.datasets.versions import usual_version
from geomoat.io.datasets.yolo_config import MASKS, MOST_CLASSES, YoloConfig
from geomoat.io.datasets.yolo_masks import mask_classes, mask_files
from geomoat.io.links import flat_stems, place_files
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, is_output, split_of_file, suffix_of, without_suffix
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_LINE = rf"{NUMBER}([\s,;]+[-+.\d][-+.,\deE]*+){{4}}[-+.,;\deE\s]*$"  # loose, so that a flawed file gets a message
_IMAGE_PATH = rf"(?i)[^,;\t]+\.({'|'.join(IMAGE_SUFFIXES)})$"
_NOT_LABELS = re.compile(
    r"(?i)(readme.*|licen[cs]e.*|classes|labels|notes|requirements|(train|val|test)[a-z_\-]*(20\d\d)?)\.txt"
)


class Yolo(Dataset):
    format = "YOLO"

    def __init__(self, path: Path, images: ImageTable, config: YoloConfig) -> None:
        lines = Lines.read(images.annotations)
        numbers, codes = _class_numbers(lines, config)
        names = config.names or {number: str(number) for number in range(max(numbers, default=-1) + 1)}
        self.config = replace(config, names=names)
        masks = mask_files(images.files, config)
        self.is_semantic = bool(masks and (config.masks_dir or not numbers))
        if self.is_semantic:
            super().__init__(path, images, mask_classes(masks, config), list(config.names.values()), counts=("counts",))
        else:
            labels = texts([names[number] for number in numbers], path).take(codes)
            objects = ObjectTable(lines.owners, labels, {"coordinates": lambda: lines.numbers(1)})
            super().__init__(path, images, objects, list(config.names.values()))
        self.companions = {images.ids[at]: [file] for at, file in masks.items()}

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        config = _config_in(tree)
        pairs = _pairs(tree, has_config=bool(config.entries))
        places = filter(None, (_locate(entry, config) for entries in config.entries.values() for entry in entries))
        if (config.entries and not pairs) or not all(
            Path(place).is_relative_to(_normalised(tree.root)) for place in places
        ):
            return cls._from_config(tree.root, config)
        if not pairs and config.path and not config.path.is_relative_to(tree.root):
            # An unlabelled split of the dataset in the folder above.
            pairs = pair_up(tree.root, item_images(tree), [])
        if not pairs:
            return None
        images = images_of(tree, pairs)
        if not is_output(tree.root):
            images = replace(images, splits=_declared_splits(tree.root, images.ids, config) or images.splits)
        return cls(tree.root, images, config)

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if path.suffix.lower() in (".yaml", ".yml"):
            config = YoloConfig.from_yaml(path)
            return cls._from_config(path, config) if config else None
        if any_starts_like([str(path)], _IMAGE_PATH):
            first = read_list(path)[0]
            if re.match(_IMAGE_PATH, first):  # a table would start with a header
                entries = {split_of_file(path.stem) or "": [str(path.absolute())]}
                return cls._from_config(path, replace(_config_near(path.absolute().parent), entries=entries))
        return None

    @classmethod
    def _from_config(cls, path: Path, config: YoloConfig) -> Self:
        """The images that a data.yaml or a list names, wherever they are."""
        root = _normalised(path.absolute() if path.is_dir() else path.absolute().parent)
        positions: dict[Pair, int] = {}
        splits = {
            split: [
                positions.setdefault(pair, len(positions)) for entry in entries for pair in _entry_pairs(entry, config)
            ]
            for split, entries in config.entries.items()
            if split != "test" or any(_locate(entry, config) for entry in entries)  # Roboflow names one regardless
        }
        if not positions:
            raise InputError(f"{path} lists no images. Give the folder that holds the images and labels.")
        ids = [(image or label or "").removeprefix(f"{root}/") for image, label in positions]
        files, labels = zip(*positions, strict=True)
        return cls(path, ImageTable(ids, files, {name: at for name, at in splits.items() if name}, {}, labels), config)

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        config = _common_config([source for source, _ in parts])
        splits = []
        for split, members in images_by_split(parts):
            splits.append(split)
            stems = flat_stems([member.id for member in members])
            for kind in ("images", "labels"):
                (folder / split / kind).mkdir(parents=True)
            for member, stem in zip(members, stems, strict=True):
                if label_file := member.annotation:
                    write_small(f"{folder}/{split}/labels/{stem}.txt", _output_labels(label_file, member))
            images = [(m.file, stem + m.suffix) for m, stem in zip(members, stems, strict=True) if m.file]
            place_files(images, folder / split / "images", copy=copy)
            named = zip(members, stems, strict=True)
            masks = [(mask, f"{stem}.png") for m, stem in named for mask in m.source.companions.get(m.id, ())]
            place_files(masks, folder / split / MASKS, copy=copy)
        config.write(splits, folder)


def _output_labels(file: str, member: OutputImage) -> bytes:
    """The content of an image's label file, with only the lines that --where kept."""
    content = read_utf8(file)
    if member.objects is None or member.source.is_semantic:
        return content
    lines = [line for line in content.splitlines() if line.strip()]
    return b"".join(lines[at] + b"\n" for at in member.objects)


def _class_numbers(lines: Lines, config: YoloConfig) -> tuple[list[int], pa.Array]:
    """The class numbers in use, and which of them each line has. Only the start of a line is looked at."""
    starts = pc.binary_slice(lines.texts.view(pa.large_binary()), 0, 32)
    fields = pc.split_pattern(pc.replace_substring(starts, b"\t", b" "), b" ", max_splits=1)
    remedy = "Each line must be a class number and then coordinates, with spaces between."
    lines.require(pc.equal(pc.list_value_length(fields), 2), remedy)
    encoded = pc.dictionary_encode(pc.list_element(fields, 0))
    numbers = []
    for code, word in enumerate(encoded.dictionary.to_pylist()):
        number = float(word) if re.fullmatch(NUMBER.encode(), word) else -1
        is_class = 0 <= number < MOST_CLASSES and number == int(number)
        if not is_class or (config.names and number not in config.names):
            unnamed = f"Add class {number:.0f} to the names in {config.path}."
            line = pc.index(encoded.indices, code).as_py()
            lines.refuse(line, unnamed if is_class else f"{remedy} Classes run from 0 to {MOST_CLASSES - 1:,}.")
        numbers.append(int(number))
    return numbers, encoded.indices


def _pairs(tree: FileTree, *, has_config: bool) -> list[Pair]:
    """The folder's images with their label files; none unless its text files are YOLO's."""
    files = tree.having("txt")
    present = set(map(folder_of, files))
    folders = {folder for folder in present if not folder.endswith("_original")}  # DOTA's own
    folders = {folder for folder in folders if is_in(LABEL_FOLDER, folder)} or folders
    if folders != present:
        files = [file for file in files if folder_of(file) in folders]
    images = item_images(tree)
    if maybe_notes := {file for file in files if _NOT_LABELS.fullmatch(file, file.rfind("/") + 1)}:
        keys = set(map(pairing_key, images))
        others = {f for f in maybe_notes if pairing_key(f) not in keys and not any_starts_like([tree.full(f)], _LINE)}
        files = [file for file in files if file not in others]
    is_declared = has_config and any(map(folder_of, files))  # notes may lie beside data.yaml
    if not files or not (is_declared or any_starts_like(map(tree.full, files), _LINE)):
        return []
    return pair_up(tree.root, images, usual_version(tree.root, images, files))


def _config_in(tree: FileTree) -> YoloConfig:
    """The config of a folder, or its class list if no data.yaml names the classes."""
    config = _config_near(tree.root)
    lists = [] if config.names else tree.having("names", "labels") + tree.named("classes.txt")
    return YoloConfig.from_list(tree.root / min(lists, key=len)) if lists else config


def _config_near(folder: Path) -> YoloConfig:
    """The folder's own config, or just the class names of a data.yaml above it."""
    files = sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")], key=lambda file: (file.stem != "data", file))
    if config := next(filter(None, map(YoloConfig.from_yaml, files)), None):
        return config
    is_part = split_of_file(folder.name) or LABEL_FOLDER.fullmatch(folder.name)
    return replace(_config_near(folder.parent), entries={}) if is_part else YoloConfig()


def _common_config(sources: Sequence[Yolo]) -> YoloConfig:
    """The config for several pooled inputs, which must agree on their classes."""
    names: dict[int, str] = {}
    for source in sorted(sources, key=lambda source: not source.layout.classes):
        for number, name in source.config.names.items():
            if names.setdefault(number, name) != name:
                raise InputError(
                    f"Class {number} is {name!r} in {source.path} but {names[number]!r} in another input. "
                    "YOLO datasets can be pooled only if their classes have the same names and numbers."
                )
    with_masks = [source.config for source in sources if source.companions]
    if any(config.label_mapping != with_masks[0].label_mapping for config in with_masks):
        raise InputError("YOLO datasets with masks can be pooled only if they have the same label_mapping.")
    first = with_masks[0] if with_masks else sources[0].config
    return replace(first, names=dict(sorted(names.items())), masks_dir=MASKS if with_masks else "")


def _label_path(image: str) -> str:
    """The place of an image's labels, by Ultralytics' rule: the last /images/ becomes /labels/."""
    return "/labels/".join(image.rsplit("/images/", 1))


def _normalised(path: Path | str) -> str:
    return os.path.normpath(path).replace(os.sep, "/")


def _locate(entry: str, config: YoloConfig) -> str | None:
    """The path that an entry of data.yaml means, if it or its folder of labels exists."""
    places = (_normalised(place) for place in config.locate(entry))
    return next((place for place in places if os.path.exists(place) or os.path.isdir(_label_path(f"{place}/"))), None)  # noqa: PTH110, PTH112


def _entry_pairs(entry: str, config: YoloConfig) -> list[Pair]:
    """The full paths of the images and label files in an entry of data.yaml, which is a folder or a list."""
    place = _locate(entry, config)
    if place is None:
        raise InputError(
            f"{config.path} names {entry!r}, which does not exist. Mend it or 'path', or give the dataset's folder."
        )
    if Path(place).is_file():
        return [_line_pair(line, Path(place)) for line in read_list(Path(place))]
    folders = [f"{place}/", _label_path(f"{place}/")]
    images, labels = (
        [folder + file for file in FileTree(Path(folder)).having(*suffixes)] if Path(folder).is_dir() else []
        for folder, suffixes in zip(folders, (IMAGE_SUFFIXES, ["txt"]), strict=True)
    )
    by_stem = {without_suffix(label): label for label in labels if base_name(label) != "classes.txt"}
    pairs = [(image, by_stem.get(without_suffix(_label_path(image)))) for image in images]
    return pairs + [(None, label) for label in sorted(set(by_stem.values()) - {label for _, label in pairs})]


def _line_pair(line: str, list_file: Path) -> Pair:
    """The image and label file that a line of a list names.

    Trainers take a line without './' from the working folder; failing that it is sought beside the list.
    """
    for base in [list_file.parent] if line.startswith("./") else [Path.cwd(), list_file.parent]:
        image = _normalised(base / line)
        label = without_suffix(_label_path(image)) + ".txt"
        is_image = suffix_of(image) in IMAGE_SUFFIXES and os.path.isfile(image)  # noqa: PTH113
        pair = (image if is_image else None, label if os.path.isfile(label) else None)  # noqa: PTH113
        if any(pair):
            return pair
    raise InputError(f"{list_file} lists {line!r}, which has neither an image nor labels. Mend or remove that line.")


def _declared_splits(root: Path, ids: Sequence[str], config: YoloConfig) -> dict[str, list[int]]:
    """The splits of a folder's files according to its data.yaml. Files that it leaves out go by their folders."""
    splits: dict[str, list[int]] = {}
    folders = list(map(folder_of, ids)) if config.entries else []
    for split, entries in config.entries.items():
        for place in filter(None, (_locate(entry, config) for entry in entries)):
            if Path(place).is_file():
                members = splits_from_lists(ids, {split: read_list(Path(place))}).get(split, [])
            else:
                starts = f"{place}/", _label_path(f"{place}/")
                inside = {folder for folder in set(folders) if f"{_normalised(root / folder)}/".startswith(starts)}
                members = [at for at, folder in enumerate(folders) if folder in inside]
            if members:
                splits.setdefault(split, []).extend(members)
    declared = {at for members in splits.values() for at in members}
    if 0 < len(declared) < len(ids):
        for split, members in splits_from_folders(root, ids).items():
            if split not in splits and (rest := [at for at in members if at not in declared]):
                splits[split] = rest
    return splits
