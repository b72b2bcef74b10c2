"""`geomoat demo`: an invented city, the audit of a random split of it, and geomoat's split."""

import shutil
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from geomoat.city import STRIDE, TILE, generate_city
from geomoat.model.diagnostics import tell, working
from geomoat.model.errors import MissingExtraError, import_extra
from geomoat.model.options import Request
from geomoat.model.outcome import Outcome
from geomoat.model.stages import OutputOptions, SearchOptions
from geomoat.report.figure import plot
from geomoat.store.csv import write_exact
from geomoat.store.folder import replacing
from geomoat.workflows import audit, split
from geomoat.workflows.commands import AUDIT, SPLIT
from geomoat.workflows.result import Result

TILES, RANDOM_SPLIT, PICTURE = Path("tiles.csv"), Path("random_split.csv"), Path("demo.png")


def run(inputs: Sequence[object], request: Request) -> Result:
    output, seed = request.options(OutputOptions), request.options(SearchOptions).seed
    folder = output.output_dir
    assert folder is not None
    # The two commands lock the folder that they write in, so they cannot work inside the one being prepared.
    with replacing(folder) as staged, TemporaryDirectory() as scratch, chdir(scratch):
        _generate(seed)
        shared = {"counts": "n_*", "seed": seed, "no_report": output.no_report}
        tell("\n2. Auditing a random 80/10/10 split:")
        tell(f"  geomoat audit {TILES} --counts 'n_*' --manifest {RANDOM_SPLIT}")
        before = audit.run(
            [TILES], Request.parse(AUDIT, shared | {"manifest": RANDOM_SPLIT, "output_dir": "audit"})
        ).outcome
        assert before.figures.audit
        tell(before.verdict_text)
        copied = before.figures.audit.copy_nearest["test"].r2
        tell(f"A 'model' that only copies the nearest training tile scores R² {copied:.2f} on that test set.")
        tell(f"\n3. Splitting it properly:\n  geomoat split {TILES} --counts 'n_*'")
        after = split.run([TILES], Request.parse(SPLIT, shared | {"output_dir": "splits"})).outcome
        pictures = [folder / PICTURE]
        try:
            _draw(before, after)
        except MissingExtraError as error:
            pictures = []
            tell(f"{PICTURE} was not drawn. {error}")
        for made in Path().iterdir():
            shutil.move(made, staged)
    reports = [] if output.no_report else [folder / name / "report.html" for name in ("audit", "splits")]
    pointers = (f"  {path}" for path in [*pictures, *reports] or [folder])
    return Result(replace(after, listings=("", "Have a look at:", *pointers)))


def _generate(seed: int) -> None:
    city = generate_city(seed=seed)
    tell(f"1. Generated a city: {len(city):,} tiles of {TILE} m, one every {STRIDE} m, with object counts.")
    lots = np.random.default_rng(seed).permutation(len(city)) % 10
    splits = pa.array(["train"] * 8 + ["val", "test"]).take(lots)
    write_exact(city, TILES)
    write_exact(pa.table({"id": city["id"], "split": splits}), RANDOM_SPLIT)


def _draw(before: Outcome, after: Outcome) -> None:
    figures = import_extra("matplotlib.figure", "plot")
    working("Drawing both splits")
    found, spacing, footprints = before.figures.audit, after.figures.spacing, after.catalog.footprints
    assert found and spacing and footprints
    leaking, held_out = sum(found.leaking.values()), sum(found.sizes[name] for name in found.leaking)
    gap = footprints.show(spacing.gap or 0)
    titles = (
        f"A random split\n{leaking:,} of {held_out:,} held-out tiles overlap a training tile",
        f"geomoat's split\nno two splits are nearer than {gap}",
    )
    figure = figures.Figure(figsize=(12, 5.6), layout="constrained")
    for ax, outcome, title in zip(figure.subplots(1, 2), (before, after), titles, strict=True):
        plot(outcome, ax).set_title(title)
    figure.savefig(PICTURE, dpi=110)
