"""A Hugging Face dataset: a parquet file per split, with the images inside, and a card."""

from pathlib import Path

import numpy as np

from geomoat.io.datasets.hub_card import shard_names
from geomoat.io.exporters import card
from geomoat.io.exporters.examples import examples
from geomoat.io.tables.parquet import write_pooled
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions


def write(outcome: Outcome, options: OutputOptions, folder: Path) -> None:
    folder /= "parquet"
    assert outcome.partition
    # An empty split is left out, since a shard without rows breaks loading. The extra False is for rows of item -1.
    members = {split: np.append(items, False) for split, items in outcome.partition.subsets().items() if items.any()}
    shards = shard_names(members)
    (folder / "data").mkdir(parents=True)
    streams = [
        (stream, {split: np.flatnonzero(chosen[items]) for split, chosen in members.items()})
        for stream, items in examples(outcome)
    ]
    write_pooled(streams, {split: folder / file for split, (_, file) in shards.items()})

    names = [source.path.name for source in outcome.catalog.sources if source.path]
    title = f"# {card.escape(', '.join(names[:3]) or 'Dataset')}"
    blocks = [title, card.escape(outcome.catalog.description), *card.about_split(outcome, card.made_by(outcome.origin))]
    card.write_card({"tags": ["geomoat"]}, dict(shards.values()), blocks, folder / "README.md")
