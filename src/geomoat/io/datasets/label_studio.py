"""Label Studio's exports, JSON and JSON-MIN: a list of tasks, each with an image's address and its annotations."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote

from geomoat.io.datasets.annotated import Entry, EntryObject, OutputEntry, RecordDataset, own_split, with_unlabelled
from geomoat.io.datasets.documents import (
    Record,
    as_list,
    as_text,
    folders_mentioning,
    mentions,
    record,
    records,
    write_json,
)
from geomoat.io.datasets.image_search import find_images, image_id, images_near
from geomoat.io.datasets.pairing import item_images
from geomoat.io.documents import read_json
from geomoat.io.links import place_files, safe_path
from geomoat.io.tree import IMAGE_SUFFIXES, FileTree, base_name, suffix_of
from geomoat.model.arrays import Ints
from geomoat.model.errors import InputError

_KEYS = rb'"(annotations|completions|predictions)"\s*:\s*\[|"(annotation_id|original_width|[a-z]+labels)"\s*:'
_ADDRESS = re.compile(r"(?s)(.*/local-files/?\?d=|.*/data/upload/(?:\d+/)?|\w+://[^/]*/|)([^?]*).*")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_CLASS_KEY = re.compile(r"\w*labels|choices|taxonomy")
_CLASS_CONTROL = re.compile(r"(?i)choices?|labels?|class(es)?|category")
_FEW_CLASSES = 20
_SHAPE_KEYS = {"x", "points", "rle"}


class Task(NamedTuple):
    """One task of an export, and which of its fields holds the image's address."""

    document: Record
    image_key: str
    choices: Collection[str]
    """In JSON-MIN, the fields whose text is a class."""


class Label(NamedTuple):
    """One class of one region, with the lists that hold it."""

    name: Any
    names: list[Any]
    region: list[Record]
    results: list[Any]
    fields: Record


class LabelStudio(RecordDataset):
    format = "Label Studio"

    def __init__(self, path: Path, entries: Sequence[Entry]) -> None:
        super().__init__(path, entries)
        self._layout = replace(self._layout, known=False)  # a task's data may have the columns of any table

    @classmethod
    def in_file(cls, path: Path) -> Self | None:
        if not (tasks := _tasks(path)):
            return None
        images = images_near(path, list(map(_image_name, tasks)))
        return cls(path, list(_entries(path.absolute().parent, path.absolute(), tasks, images)))

    @classmethod
    def in_folder(cls, tree: FileTree) -> Self | None:
        files = (tree.root / path for path in folders_mentioning(tree, "json", _KEYS))
        if not (exports := {file: tasks for file in files if (tasks := _tasks(file))}):
            return None
        images = item_images(tree)
        on_disk = list(map(tree.full, images))
        entries = [entry for file, tasks in exports.items() for entry in _entries(tree.root, file, tasks, on_disk)]
        return cls(tree.root, with_unlabelled(tree, entries, images))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        for split in cls.entries_by_split(parts, folder):
            place_files(split.files.items(), split.folder / "images", copy=copy)
            write_json(split.folder / "tasks.json", list(map(_output_task, split.outputs)))


def _output_task(output: OutputEntry) -> Record:
    """The task to write. Its address changes only if its image was renamed, so it can go back to the same server."""
    _, entry, name, kept = output
    task: Task = entry.record
    if entry.file and base_name(name) != base_name(safe_path(entry.name)):
        task = _renamed(task, base_name(name))
    return task.document if all(kept) else _with_kept_objects(task, kept, entry.annotation)


def _tasks(file: Path) -> list[Task]:
    """The tasks in a file; none if it is not a Label Studio export."""
    found = read_json(file) if mentions(file, _KEYS) else None
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        return []
    if not any(
        _is_full_format(each) or {"annotator", "annotation_id"} <= each.keys() or _regions(each) for each in found
    ):
        return []
    choices = _choice_fields([each for each in found if not _is_full_format(each)])
    return [Task(document, _image_key(document, file), choices) for document in found]


def _is_full_format(document: Record) -> bool:
    """Whether a task is in the full format, not JSON-MIN."""
    return isinstance(document.get("data"), dict)


def _data(document: Record) -> Record:
    data: Record = document["data"] if _is_full_format(document) else document
    return data


def _image_key(document: Record, file: Path) -> str:
    texts = {key: value for key, value in _data(document).items() if isinstance(value, str) and value}
    with_suffix = (key for key, value in texts.items() if suffix_of(_path_in(value)) in IMAGE_SUFFIXES)
    if (key := "image" if "image" in texts else next(with_suffix, None)) is None:
        raise InputError(f"In {file}, task {as_text(document.get('id'))} has no image. Export a project of images.")
    return key


def _path_in(address: str) -> str:
    """The path of an upload, a local file or an object in a bucket. An address that names no file stays whole."""
    path = unquote(_ADDRESS.sub(r"\2", address, count=1)).replace("\\", "/").lstrip("/")
    return path if suffix_of(path) in IMAGE_SUFFIXES else address


def _image_name(task: Task) -> str:
    return _path_in(_data(task.document)[task.image_key])


def _entries(root: Path, file: Path, tasks: Sequence[Task], on_disk: Sequence[str]) -> Iterator[Entry]:
    names = list(map(_image_name, tasks))
    originals = [_UPLOAD_PREFIX.sub("", name) for name in names]
    for task, name, found in zip(tasks, names, find_images(file, names, on_disk, originals), strict=True):
        data = _data(task.document)
        fields = {"task_id": task.document.get("id")} | data if _is_full_format(task.document) else data
        objects = [EntryObject(_class_name(label.name), label.fields) for label in _labels(task, task.document, file)]
        yield Entry(image_id(root, file, name, found), name, found, str(file), task, own_split(data), fields, objects)


def _class_name(name: Any) -> str:
    """A class as text. That of a taxonomy is a path."""
    return "/".join(map(str, name)) if isinstance(name, list) else str(name)


def _labels(task: Task, document: Record, file: object) -> Iterator[Label]:
    if not _is_full_format(document):
        return _json_min_labels(document, task.choices)
    annotations = records(document, "annotations", file) or records(document, "completions", file)
    done = (each for each in annotations if not (each.get("was_cancelled") or each.get("skipped")))
    return (label for annotation in done for label in _annotation_labels(annotation, file))


def _annotation_labels(annotation: Record, file: object) -> Iterator[Label]:
    """The labels of one annotation.

    The results with one id describe one region. Its choices are its classes only if it has no labels.
    """
    results = records(annotation, "result", file)
    regions: dict[object, list[Record]] = {}
    for at, result in enumerate(results):
        regions.setdefault(as_text(result.get("id")) or at, []).append(result)
    user = annotation.get("completed_by")
    about = {
        "annotator": user.get("id") if isinstance(user, dict) else user,
        "ground_truth": annotation.get("ground_truth"),
    }
    for region in regions.values():
        values = [record(result, "value", file) for result in region]
        lists = [(key, names) for value in values for key, names in _class_lists(value)]
        lists = [(key, names) for key, names in lists if key.endswith("labels")] or lists
        if not lists and _SHAPE_KEYS & values[0].keys():
            lists = [("", [region[0].get("from_name") or "object"])]
        fields = about | {"from_name": region[0].get("from_name"), "shape_type": region[0].get("type")}
        yield from (Label(name, names, region, results, fields) for _, names in lists for name in names)


def _class_lists(value: Record) -> list[tuple[str, list[Any]]]:
    return [
        (key, names) for key, names in value.items() if _CLASS_KEY.fullmatch(key) and isinstance(names, list) and names
    ]


def _regions(document: Record) -> list[tuple[str, Record]]:
    """The values of JSON-MIN that have classes, each with its control's name."""
    values = ((key, each) for key, value in document.items() for each in as_list(value))
    return [(key, value) for key, value in values if isinstance(value, dict) and _class_lists(value)]


def _json_min_labels(document: Record, choices: Collection[str]) -> Iterator[Label]:
    for key, value in _regions(document):
        holder = document[key] if isinstance(document[key], list) else []
        for kind, names in _class_lists(value):
            yield from (Label(name, names, [value], holder, {"from_name": key, "shape_type": kind}) for name in names)
    for key in choices:
        if isinstance(name := document.get(key), str) and name:
            yield Label(name, [name], [], [], {"from_name": key, "shape_type": "choices"})


def _choice_fields(documents: Sequence[Record]) -> list[str]:
    """The fields of JSON-MIN that hold a single choice.

    A choice is bare text between `id` and `annotator`. So is free text, but that seldom repeats.
    """
    answers: dict[str, list[str]] = {}
    for document in documents:
        keys = list(document)
        between = keys[keys.index("id") + 1 : keys.index("annotator")] if {"id", "annotator"} <= {*keys} else []
        if "id" in keys[:1]:  # then it is a field of the imported data, and so are those after it
            between = []
        for key, value in document.items():
            if isinstance(value, str) and (key in between or _CLASS_CONTROL.fullmatch(key)):
                answers.setdefault(key, []).append(value)
    repeating = {key for key, given in answers.items() if len({*given}) <= max(_FEW_CLASSES, len(given) // 2)}
    return sorted(key for key in answers if key in repeating or _CLASS_CONTROL.fullmatch(key))


def _renamed(task: Task, name: str) -> Task:
    document = deepcopy(task.document)
    data = _data(document)
    address = data[task.image_key]
    folder = re.match(r".*(/|\?d=)", address)
    data[task.image_key] = (folder[0] if folder else "") + quote(name)
    return task._replace(document=document)


def _with_kept_objects(task: Task, kept: Sequence[bool], file: object) -> Record:
    """The task with only the objects that --where kept. A region and its relations go with its last class."""
    document = deepcopy(task.document)
    for label, is_kept in zip(list(_labels(task, document, file)), kept, strict=True):
        if is_kept:
            continue
        label.names.remove(label.name)
        if label.names:
            continue
        ids = [result["id"] for result in label.region if "id" in result]
        label.results[:] = [
            result
            for result in label.results
            if all(result is not own for own in label.region)
            and not (ids and (result.get("from_id") in ids or result.get("to_id") in ids))
        ]
        if not _is_full_format(document) and not label.results:
            document.pop(label.fields["from_name"], None)
    return document
