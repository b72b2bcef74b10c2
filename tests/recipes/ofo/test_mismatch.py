import numpy as np
import pyarrow as pa
import pytest

import geomoat
from geomoat.recipes.ofo.problem import share_weight


def test_the_mismatch_worked_by_hand():
    """Plots 1 and 2 of ten are withheld.

    soil: expected 1.2 and 0.8, held 2 and 0, so the mean miss is 0.8.
    aspect, which plot 2 lacks: expected 1/3 and 2/3 of one plot, held 1 and 0, so 2/3.
    soil*aspect: expected 2/9, 3/9, 1/9 and 3/9, held 1, 0, 0 and 0, so (7 + 3 + 1 + 3) / 9 / 4 = 7/18.
    """
    plots = pa.table({"plot_id": range(1, 11), "soil": [*"aaaaaabbbb"], "aspect": ["n", None, *"nsssnsss"]})
    result = geomoat.withhold(plots, balance=["soil", "aspect", "soil*aspect"], require_plots="1,2", method="greedy")
    assert result.indices["withheld"].tolist() == [0, 1]
    assert result.figures["mismatch"] == pytest.approx(((0.8 + 2 / 3) / 2 + 7 / 18) / 2 / 2)
    soil = result.tables["histograms"].select(["bin", "catalogue", "withheld", "expected"]).to_pylist()[:2]
    assert [list(row.values()) for row in soil] == [["a", 6, 2, 1.2], ["b", 4, 0, 0.8]]


def random_table(seed, count, groups):
    random = np.random.default_rng(seed)
    columns = {"site": random.integers(groups, size=count), "trees": random.integers(5, 30, count)}
    columns |= {name: random.choice([*letters], count) for name, letters in (("soil", "abc"), ("aspect", "nesw"))}
    table = pa.table({"plot_id": [f"{i:03d}" for i in range(count)], **columns})
    bins = np.hstack([columns[name][:, None] == np.unique(columns[name]) for name in ("soil", "aspect")])
    members = np.array(columns["site"] == np.array(list(dict.fromkeys(columns["site"])))[:, None], float)
    sizes = np.column_stack([members.sum(1), members @ columns["trees"], np.ones(len(members))])
    return table, members, bins, np.array([1 / 6] * 3 + [1 / 8] * 4), sizes / sizes.sum(0)


OPTIONS = {"group": "site", "size_by": "trees", "balance": ["soil", "aspect"]}


@pytest.mark.parametrize("seed", range(4))
def test_greedy_follows_the_published_steps(seed):
    table, members, bins, weights, shares = random_table(seed, 150, 50)

    def distance(groups):
        held = members[groups].sum(0)
        return round(np.abs(held @ bins - held.sum() * bins.mean(0)) @ weights, 12)

    chosen = []
    while shares[chosen, 0].sum() < 0.185:
        steps = [[*chosen, group] for group in range(len(members)) if group not in chosen]
        if not (steps := [step for step in steps if (shares[step].sum(0) <= 0.22 + 1e-12).all()]):
            break
        chosen = min(steps, key=distance)
    withheld = geomoat.withhold(table, **OPTIONS, method="greedy").indices["withheld"]
    assert withheld.tolist() == np.flatnonzero(members[chosen].sum(0)).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_search_is_as_good_as_trying_every_set(seed):
    table, members, bins, weights, shares = random_table(seed, 70, 15)
    sets = np.arange(1, 2 ** len(members))[:, None] >> np.arange(len(members)) & 1
    sets = sets[((sets @ shares <= 0.22) & (sets @ shares >= [0.15, 0.15, 0])).all(1)]
    held = sets @ members
    mismatches = np.abs(held @ bins / held.sum(1)[:, None] - bins.mean(0)) @ weights
    figures = geomoat.withhold(table, **OPTIONS).figures
    cost = figures["mismatch"] + share_weight(70) * abs(figures["shares"]["plots"] - 0.185)
    assert cost == pytest.approx((mismatches + share_weight(70) * abs(held.mean(1) - 0.185)).min())
