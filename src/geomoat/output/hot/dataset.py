"""HOT's parquet files and their card."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geomoat.formats.batches import dealt
from geomoat.formats.hot import records
from geomoat.formats.hot.build import HotBuild
from geomoat.formats.hot.splits_file import Splits
from geomoat.formats.hot.tiles import SPLITS
from geomoat.formats.parquet import write_shards
from geomoat.outcome import Outcome
from geomoat.output.targets import card

PARQUET = "parquet"
CARD = "dataset_card.md"


def write_dataset(build: HotBuild, splits: Splits, outcome: Outcome, texts: Mapping[str, Any], folder: Path) -> None:
    """`texts` is the config's `card:` section."""
    of_tiles = np.array([splits.tiles.get(tile.id, "") for tile in build.tiles])
    rows = {split: np.flatnonzero(of_tiles == split) for split in SPLITS if split in of_tiles}
    shards = {split: f"{PARQUET}/{split}.parquet" for split in rows}
    (folder / PARQUET).mkdir()
    targets = {split: folder / shard for split, shard in shards.items()}
    write_shards(dealt(records.batches(build), rows), records.SCHEMA, targets)

    metadata = {"pretty_name": title_of(build, texts), "tags": ["geospatial", "openstreetmap", "geomoat"]}
    card.write_card(metadata, shards, _blocks(build, splits, outcome, texts), folder / CARD)


def title_of(build: HotBuild, texts: Mapping[str, Any]) -> str:
    return " ".join(str(texts.get("title") or texts.get("repo_id") or build.path.resolve().name).split())


def _blocks(build: HotBuild, splits: Splits, outcome: Outcome, texts: Mapping[str, Any]) -> Iterator[str]:
    yield f"# {card.plain(title_of(build, texts))}"
    yield from _paragraphs(texts.get("summary"))
    objects = outcome.catalog.counts.sum(axis=1)[np.isin(outcome.catalog.ids.to_pylist(), list(splits.tiles))].sum()
    noun = card.plain(texts.get("label_noun") or "features")
    yield f"{len(splits.tiles):,} tiles with {objects:,.0f} {noun}. Labels © OpenStreetMap contributors, ODbL 1.0."
    if texts.get("repo_id"):
        yield f"Repository: {card.plain(texts['repo_id'])}"
    yield from card.about_split(outcome, card.made_by(splits.made.get("method"), splits.made.get("seed")))
    for key in ("tasks", "selection", "limitations"):
        if texts.get(key):
            yield f"## {key.capitalize()}"
            yield from _paragraphs(texts[key])
    yield "## Projects"
    keys = ("name", "country", "organisation", "project_url")
    projects = ([project.id, *(project.text(key) or "" for key in keys)] for project in build.projects)
    yield card.table([["Project", "Name", "Country", "Organisation", "Address"], *projects])


def _paragraphs(text: object) -> list[str]:
    if isinstance(text, Mapping):
        text = [f"{key}: {value}" for key, value in text.items()]
    if isinstance(text, list):
        return ["\n".join(f"- {card.plain(entry)}" for entry in text)]
    return [card.plain(paragraph) for paragraph in str(text or "").split("\n\n") if paragraph.strip()]
