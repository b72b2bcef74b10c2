import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.splits import box_rows

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def boxes(cli):
    """Generated boxes with the study's totals."""
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat(np.arange(4), [3449, 2351, 593, 3735]))
    images = np.r_[np.arange(4438), rng.integers(0, 4438, len(classes) - 4438)]
    box_rows(pd.crosstab(images, classes).to_numpy()).to_csv("boxes.csv", index=False)
    return "boxes.csv"


@pytest.mark.parametrize("method", ["search", "exact"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_three_configurations_are_met_exactly(cli, boxes, number, method):
    targets = EXAMPLES / f"study_dataset{number}.csv"
    figures = json.loads(cli("split", boxes, "--targets", targets, "--method", method, "--json", "--no-report").out)
    assert (figures["error"], figures["bound"], figures["optimal"]) == (0, 0, True)
    for name, items, *counts in pd.read_csv(targets).itertuples(index=False):
        rows = pd.read_csv(f"splits/{name}.csv")
        assert (rows.filename.nunique(), np.bincount(rows["class"])[1:].tolist()) == (items, counts)


def test_targets_that_do_not_add_up_give_both_totals(cli, boxes):
    Path("targets.csv").write_text((EXAMPLES / "study_dataset1.csv").read_text().replace("494", "500"))
    run = cli("split", boxes, "--targets", "targets.csv")
    assert run.status == 2
    assert "class '3': 599 in the targets for 593 in the data" in run.err
    assert not Path("splits").exists()


def test_any_number_of_named_splits(cli, boxes):
    run = cli("split", boxes, "--ratios", ",".join(f"part{n}=1" for n in range(7)), "--json", "--no-report")
    assert list(json.loads(run.out)["sizes"].values()) == [634] * 7
    assert "part6" in run.err


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--group-pattern", "(tif)"], 3, "1 group, too few for 3 splits"),
        (["--group", "site"], 2, "site"),
        (["--ratios", "1/2/3/4"], 2, "a name for every split"),
        (["--ratios", "train=9,.up=1"], 2, "cannot name a split"),
        (["--buffer", "far"], 2, "expected a distance"),
        (["--buffer", "9m"], 2, "needs locations"),
        (["--method", "greedy"], 2, "does not apply"),
        (["--folds", "3", "--ratios", "a=1,b=1"], 2, "named train"),
    ],
)
def test_bad_requests_write_nothing(cli, boxes, flags, status, cause):
    run = cli("split", boxes, *flags)
    assert (run.status, cause in run.err) == (status, True), run.err
    assert not Path("splits").exists()
