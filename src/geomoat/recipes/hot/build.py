"""A local build of HOT's hot-oam-dataset: project_<id>/ folders of chips, masks and labels."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from geomoat.io.datasets.documents import Record, as_text, read_document, record
from geomoat.io.links import place_files
from geomoat.io.source import Source, TableLayout
from geomoat.model.arrays import Ints
from geomoat.model.diagnostics import listing, option, working
from geomoat.model.errors import InputError
from geomoat.recipes.hot import tiles
from geomoat.recipes.hot.splits_file import SPLITS_FILE, read_splits

UNTAGGED = "unknown"
_LABEL_FILES = "OAM-*.geojson"
_TILE_ID = re.compile(r"OAM-(\d{1,9})-(\d{1,9})-(\d{1,2})")
_LABEL_COLUMNS = {"num_features": pa.int32(), "class_counts": pa.string(), tiles.OSM_FEATURES: pa.list_(pa.string())}


class Project(NamedTuple):
    """A project_<id>/ folder and its metadata.json."""

    id: int
    folder: Path
    metadata: Record

    def text(self, key: str) -> str | None:
        value = self.metadata.get(key)
        return ", ".join(map(str, value)) if isinstance(value, list) else as_text(value)

    def class_of(self, feature: Record, origin: object) -> str:
        """The feature's value for the tag that the project maps, such as `building`."""
        tags = record(record(feature, "properties", origin), "tags", origin)
        return as_text(tags.get(self.metadata["feature_type"])) or UNTAGGED


class Tile(NamedTuple):
    """One tile of one project, with the paths of its files."""

    project: Project
    id: str

    @property
    def labels(self) -> Path:
        return self.project.folder / "labels" / f"{self.id}.geojson"

    @property
    def chip(self) -> Path:
        return self.project.folder / "chips" / f"{self.id}.tif"

    @property
    def mask(self) -> Path:
        return self.project.folder / "masks" / f"{self.id}.tif"


class HotBuild(Source):
    """A build as a table with a row per tile and project. With `stored_split`, its splits.json is a column."""

    format = "HOT build"
    path: Path

    def __init__(self, path: Path, *, stored_split: bool = True) -> None:
        self.path = path
        self.projects = sorted(map(_read_project, project_folders(path)), key=lambda project: project.id)
        self.tiles = [tile for project in self.projects for tile in _list_tiles(project)]
        if not self.tiles:
            raise InputError(
                f"{path} is not a build: it has no project_<id>/labels/OAM-<x>-<y>-<z>.geojson. "
                f"Name the build's folder with {option('output_dir')}."
            )
        if repeated := [id for id, uses in Counter(project.id for project in self.projects).items() if uses > 1]:
            raise InputError(f"{path} has two folders for project {repeated[0]}. Move one of them away.")
        split = {"split_column": "split"} if stored_split and (path / SPLITS_FILE).is_file() else {}
        self.columns = (*self._tile_columns.column_names, *_LABEL_COLUMNS, *split.values())
        self.layout = TableLayout({**tiles.OPTIONS, "feature_id": tiles.OSM_FEATURES, **split}, known=True)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        return cls(path) if project_folders(path) else None

    def read(self, columns: Sequence[str]) -> pa.Table:
        return pa.table({name: self._column(name) for name in columns})

    def _column(self, name: str) -> Any:
        if name == "split":
            splits = read_splits(self.path / SPLITS_FILE)
            stored = {**splits.tiles, **dict.fromkeys(splits.excluded, "dropped")}
            return pa.array([stored.get(tile.id) for tile in self.tiles], pa.string())
        return (self._label_columns if name in _LABEL_COLUMNS else self._tile_columns)[name]

    @cached_property
    def _tile_columns(self) -> pa.Table:
        ids = pa.array([tile.id for tile in self.tiles])
        x, y, zoom = zip(*(map(int, tile.id.split("-")[1:]) for tile in self.tiles), strict=True)
        numbers = {"tile_x": x, "tile_y": y, "tile_z": zoom, "project_id": [tile.project.id for tile in self.tiles]}
        texts = {**tiles.PROJECT_FIELDS, "created": "created"}
        return pa.table(
            {"tile_id": ids}
            | {name: pa.array(values, pa.int32()) for name, values in numbers.items()}
            | {name: pa.array([t.project.text(key) for t in self.tiles], pa.string()) for name, key in texts.items()}
            | tiles.bbox_columns(ids, self.path)
        )

    @cached_property
    def _label_columns(self) -> pa.Table:
        working(f"Reading the labels of {len(self.tiles):,} tiles")
        return pa.table(list(zip(*map(_label_summary, self.tiles), strict=True)), schema=pa.schema(_LABEL_COLUMNS))

    @classmethod
    def write(cls, parts: Sequence[tuple[Self, Mapping[str, Ints]]], folder: Path, *, copy: bool) -> None:
        """Write each split as a build of its own."""
        files = {}
        for build, splits in parts:
            for split, rows in splits.items():
                for tile in (build.tiles[row] for row in rows):
                    for file in (tile.labels, tile.chip, tile.mask, tile.project.folder / "metadata.json"):
                        name = f"{split}/{file.relative_to(build.path).as_posix()}"
                        if name not in files and file.is_file():
                            files[name] = str(file)
        place_files(((file, name) for name, file in files.items()), folder, copy=copy)

    def examples(self) -> tuple[pa.Schema, Callable[[], Iterable[pa.RecordBatch]]]:
        from geomoat.recipes.hot import records

        return records.SCHEMA, partial(records.batches, self)

    def files(self) -> Sequence[Path]:
        return [tile.labels for tile in self.tiles]


def project_folders(path: Path) -> list[Path]:
    """The project_<id>/ folders that hold labels."""
    found = (folder for folder in path.glob("project_*") if re.fullmatch(r"project_\d{1,9}", folder.name))
    return [folder for folder in found if any((folder / "labels").glob(_LABEL_FILES))]


def _read_project(folder: Path) -> Project:
    path = folder / "metadata.json"
    metadata = read_document(path) if path.is_file() else {}
    if not isinstance(metadata.get("feature_type"), str):
        raise InputError(f'{path} must name the tag that holds the class, as in "feature_type": "building".')
    return Project(int(folder.name.removeprefix("project_")), folder, metadata)


def _list_tiles(project: Project) -> list[Tile]:
    names = sorted(file.stem for file in (project.folder / "labels").glob(_LABEL_FILES))
    if misnamed := [name for name in names if not _TILE_ID.fullmatch(name)]:
        raise InputError(
            f"{project.folder / 'labels'} has files that are not named OAM-<x>-<y>-<z>.geojson: {listing(misnamed)}. "
            "Rename or remove them."
        )
    return [Tile(project, name) for name in names]


def _label_summary(tile: Tile) -> tuple[int, str, list[str]]:
    """A tile's number of features, its count of each class as JSON, and its features' OSM ids."""
    path = tile.labels
    features = tiles.features_of(read_document(path), path)
    counts = Counter(tile.project.class_of(feature, path) for feature in features)
    return len(features), json.dumps(counts, sort_keys=True), tiles.osm_names(features, path)
