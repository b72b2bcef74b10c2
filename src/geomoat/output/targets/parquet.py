"""A Hugging Face dataset: a parquet file per split, with the images inside, and a card."""

from pathlib import Path

import numpy as np

from geomoat.formats.parquet import write_pooled
from geomoat.formats.trainers.hub_card import shard_names
from geomoat.outcome import Outcome
from geomoat.output import tables
from geomoat.output.targets import card
from geomoat.output.targets.examples import examples


def write(outcome: Outcome, folder: Path) -> None:
    assert outcome.assignment
    parts = tables.parts(outcome.assignment)  # a shard without rows would break loading
    members = {split: np.append(items, False) for split, items in parts.items() if items.any()}  # -1 is no item
    shards = shard_names(members)
    (folder / "data").mkdir(parents=True)
    streams = [
        (stream, {split: np.flatnonzero(chosen[items]) for split, chosen in members.items()})
        for stream, items in examples(outcome)
    ]
    write_pooled(streams, {split: folder / file for split, (_, file) in shards.items()})

    names = [source.path.name for source in outcome.catalog.sources if source.path]
    title = f"# {card.plain(', '.join(names[:3]) or 'Dataset')}"
    blocks = [title, card.plain(outcome.catalog.description), *card.about_split(outcome, card.method_of(outcome))]
    card.write_card({"tags": ["geomoat"]}, dict(shards.values()), blocks, folder / "README.md")
