"""Writes HOT's Hugging Face dataset: a Parquet file for each split, and the dataset card."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.io.exporters import card
from geomoat.io.tables.batches import split_batches
from geomoat.io.tables.parquet import write_shards
from geomoat.model.outcome import Outcome
from geomoat.recipes.hot import records
from geomoat.recipes.hot.build import HotBuild
from geomoat.recipes.hot.config import OPENAERIALMAP, OPENSTREETMAP, HotConfig
from geomoat.recipes.hot.splits_file import Splits
from geomoat.recipes.hot.tiles import SPLITS

PARQUET = "parquet"
CARD = "dataset_card.md"


def write_dataset(
    build: HotBuild, splits: Splits, published: pa.Array, outcome: Outcome, config: HotConfig, folder: Path
) -> None:
    """Write the Parquet files and the card. `published` is the split of each of the build's rows, or null."""
    of_rows = published.to_numpy(zero_copy_only=False)
    rows = {split: np.flatnonzero(of_rows == split) for split in SPLITS if split in of_rows}
    shards = {split: f"{PARQUET}/{split}.parquet" for split in rows}
    (folder / PARQUET).mkdir()
    targets = {split: folder / shard for split, shard in shards.items()}
    write_shards(split_batches(records.batches(build), rows), records.SCHEMA, targets)

    licenses = (credit.license.lower() for credit in (OPENAERIALMAP, config.label_source))
    osm_tags = ["openstreetmap"] if config.label_source.name == OPENSTREETMAP.name else []
    metadata = {
        "pretty_name": title_of(build, config),
        "license": [*dict.fromkeys("odbl" if each == "odbl-1.0" else each for each in licenses)],  # the Hub's names
        "tags": ["geospatial", *osm_tags, "geomoat"],
    }
    card.write_card(metadata, shards, _blocks(build, splits, published, outcome, config), folder / CARD)


def title_of(build: HotBuild, config: HotConfig) -> str:
    return " ".join(str(config.card.get("title") or config.card.get("repo_id") or build.path.resolve().name).split())


def _blocks(build: HotBuild, splits: Splits, published: pa.Array, outcome: Outcome, config: HotConfig) -> Iterator[str]:
    """The card's headings, paragraphs and tables, as Markdown."""
    texts = config.card
    yield f"# {card.escape(title_of(build, config))}"
    yield from _paragraphs(texts.get("summary"))
    yield from _contents(build, splits, published, config)
    yield from card.about_split(outcome, card.made_by(outcome.origin))
    for key in ("tasks", "selection", "limitations"):
        if texts.get(key):
            yield f"## {key.capitalize()}"
            yield from _paragraphs(texts[key])
    yield "## Projects"
    keys = ("name", "country", "organisation", "project_url")
    projects = ([project.id, *(project.text(key) or "" for key in keys)] for project in build.projects)
    yield card.table([["Project", "Name", "Country", "Organisation", "Address"], *projects])
    yield "## Sources and licences"
    sources = [("Imagery", *OPENAERIALMAP), ("Labels", *config.label_source)]
    yield card.table([("Part", "Source", "Attribution", "Licence"), *sources])


def _contents(build: HotBuild, splits: Splits, published: pa.Array, config: HotConfig) -> Iterator[str]:
    """What the parquet holds, between the marks that HOT's own cards have around it."""
    features = build.read(["num_features"])[0].filter(published.is_valid())
    sizes = {each["values"]: each["counts"] for each in published.value_counts().to_pylist()}
    rows = [
        ("Contents", "Value"),
        *([("Repository", config.card["repo_id"])] if config.card.get("repo_id") else []),
        ("Tiles", f"{len(features):,}"),
        *((f"Tiles in {split}", f"{sizes[split]:,}") for split in SPLITS if split in sizes),
        ("Labels", f"{pc.sum(features).as_py():,} {config.card.get('label_noun') or 'features'}"),
    ]
    yield "<!-- AUTO_STATS_START -->"
    # HOT's upload compares this row with its config, so the version is not escaped.
    yield card.table(rows) + (f"\n| Version | {config.dataset_version} |" if config.dataset_version else "")
    yield "<!-- AUTO_STATS_END -->"
    if left_out := sum(tile.id in splits.tiles for tile in build.tiles) - len(features):
        yield (
            f"Each project keeps at most {config.negative_ratio:g} empty tiles per labelled tile. "
            f"That leaves out {left_out:,}, which the figures of the split below still count."
        )


def _paragraphs(text: object) -> list[str]:
    """A text of the config as Markdown: paragraphs for a string, bullets for a list or a mapping."""
    if isinstance(text, Mapping):
        text = [f"{key}: {value}" for key, value in text.items()]
    if isinstance(text, list):
        return ["\n".join(f"- {card.escape(entry)}" for entry in text)]
    return [card.escape(paragraph) for paragraph in str(text or "").split("\n\n") if paragraph.strip()]
