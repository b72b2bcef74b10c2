"""`geomoat demo`: an invented city, the audit of a random split of it, and geomoat's split."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from geomoat import report
from geomoat.city import STRIDE, TILE, generate_city
from geomoat.commands.audit import audit
from geomoat.commands.split import split
from geomoat.outcome import Outcome
from geomoat.output.csv import write_exact
from geomoat.output.folder import replacing
from geomoat.progress import tell, working
from geomoat.result import Result
from geomoat.settings import Settings

TILES, RANDOM_SPLIT, PICTURE = Path("tiles.csv"), Path("random_split.csv"), Path("demo.png")


def run(inputs: Sequence[object], settings: Settings) -> Result:
    folder = settings.output_dir
    assert folder is not None
    # The two commands lock the folder that they write in, so they cannot work inside the one being prepared.
    with replacing(folder) as staged, TemporaryDirectory() as scratch, chdir(scratch):
        _generate(settings.seed)
        shared = {"counts": "n_*", "seed": settings.seed, "no_report": settings.no_report}
        tell(f"\n2. Auditing a random 80/10/10 split: geomoat audit {TILES} --counts 'n_*' --manifest {RANDOM_SPLIT}")
        before = audit(TILES, manifest=RANDOM_SPLIT, output_dir="audit", **shared).outcome
        tell(before.verdict)
        copied = before.figures["copy_nearest"]["test"]["r2"]
        tell(f"A 'model' that only copies the nearest training tile scores R² {copied:.2f} on that test set.")
        tell(f"\n3. Splitting it properly: geomoat split {TILES} --counts 'n_*'")
        after = split(TILES, output_dir="splits", **shared).outcome
        working("Drawing both splits")
        _draw(before, after)
        for made in Path().iterdir():
            shutil.move(made, staged)
    reports = [] if settings.no_report else [folder / name / "report.html" for name in ("audit", "splits")]
    pointers = (f"  {path}" for path in (folder / PICTURE, *reports))
    return Result(replace(after, listings=("", "Have a look at:", *pointers)))


def _generate(seed: int) -> None:
    city = generate_city(seed=seed)
    tell(f"1. Generated a city: {len(city):,} tiles of {TILE} m, one every {STRIDE} m, with counts of objects.")
    lots = np.random.default_rng(seed).permutation(len(city)) % 10
    splits = pa.array(["train"] * 8 + ["val", "test"]).take(lots)
    write_exact(city, TILES)
    write_exact(pa.table({"id": city["id"], "split": splits}), RANDOM_SPLIT)


def _draw(before: Outcome, after: Outcome) -> None:
    from matplotlib.figure import Figure

    assert after.catalog.footprints is not None
    leaking = sum(before.figures["leaking"].values())
    held_out = sum(before.figures["sizes"][name] for name in before.figures["leaking"])
    gap = after.catalog.footprints.show(after.figures["gap"])
    titles = (
        f"A random split\n{leaking:,} of {held_out:,} held-out tiles overlap a training tile",
        f"geomoat's split\nno two splits are nearer than {gap}",
    )
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    for ax, outcome, title in zip(figure.subplots(1, 2), (before, after), titles, strict=True):
        report.plot(outcome, ax).set_title(title)
    figure.savefig(PICTURE, dpi=110)
