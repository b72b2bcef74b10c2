"""The exact method claims a proof only where it has one."""

import pyarrow as pa

import geomoat


def proofs(result):
    return [str(note) for note in result.outcome.notes if note.code == "proof"]


def test_items_that_bar_their_group_from_a_split_may_be_dropped():
    rows = [{"id": n, "site": n // 2, "checked": int(n % 2 or n < 2)} for n in range(14)]
    options = {"group": "site", "only": "test:checked=1", "ratios": "train=60,test=40", "method": "exact"}
    result = geomoat.split(pa.Table.from_pylist(rows), **options)
    assert result.figures["sizes"]["test"] > 2 and result.figures["dropped"] > 0
    assert proofs(result) == ["This split is proven the best."]


def test_sizes_that_were_not_met_are_not_called_the_best():
    sites = [site for site, size in enumerate((31, 29, 23, 1, 2)) for _ in range(size)]
    table = pa.table({"id": range(len(sites)), "site": sites})
    result = geomoat.split(table, group="site", ratios="train=85,test=15", method="exact")
    assert "off_size" in [miss.code for miss in result.outcome.misses]
    assert proofs(result) == ["This split could not be proven the best."]
