"""Each split's totals against its targets: the table of all classes."""

from typing import NamedTuple

import numpy as np

from geomoat.model.arrays import Flags, Floats
from geomoat.model.outcome import Balance, Outcome
from geomoat.report.style import brief
from geomoat.report.tables import FIRST_ROWS, Table

MOST_CELLS = 8000


class Comparison(NamedTuple):
    """One cell of the balance table."""

    actual: str
    target: str
    miss: float
    """The difference, as a share of the target."""
    is_absent: bool
    """Whether the dataset has this class and the split has none of it."""


def balance_table(outcome: Outcome) -> Table | None:
    """A row for each measure, and a column for each split."""
    balance, partition = outcome.balance, outcome.partition
    if balance is None or partition is None or partition.has_too_many_to_show:
        return None
    are_counts = (balance.actual % 1 == 0).all(axis=0)  # the sums of a value may be small or negative
    misses = (balance.actual - balance.target) / np.maximum(np.abs(balance.target), np.where(are_counts, 1, 1e-300))
    rounded = np.where(np.abs(balance.target) < 10, balance.target.round(1), balance.target.round())
    targets, totals = np.where(are_counts, rounded, balance.target), balance.actual.sum(axis=0)
    measures = np.arange(len(balance.measures))
    is_class = (measures > 0) & (measures <= len(outcome.catalog.classes))
    absent = (balance.actual == 0) & is_class & balance.target.any(axis=0)
    chosen = _by_interest(balance, misses, absent)[: MOST_CELLS // len(partition.splits)]
    rows = [
        [
            balance.measures[m],
            brief(totals[m]),
            *(
                Comparison(brief(balance.actual[s, m]), brief(targets[s, m]), misses[s, m], absent[s, m])
                for s in range(len(partition.splits))
            ),
        ]
        for m in chosen
    ]
    caption = ""
    if len(chosen) > FIRST_ROWS:
        caption = (
            "Until sorted, the commonest come first, then those furthest from their targets or absent from a split."
        )
    if len(chosen) < len(measures):
        caption += f" There is room for {len(chosen):,} of the {len(measures):,} rows."
        caption += " split_summary.csv has them all." * (not outcome.figures.audit)
    header = ["Class" if outcome.catalog.classes else "Measure", "All splits", *partition.splits]
    return Table(header, rows, caption, sort_keys=np.c_[totals, balance.actual.T][chosen].tolist())


def _by_interest(balance: Balance, misses: Floats, absent: Flags) -> list[int]:
    """The measures in their own order if all are on view; otherwise with the commonest and the worst first."""
    if len(balance.measures) <= FIRST_ROWS:
        return list(range(len(balance.measures)))
    commonest = 1 + np.argsort(-np.abs(balance.target[:, 1:]).sum(axis=0), kind="stable")
    worst = np.abs(misses).max(axis=0)
    furthest = np.argsort(-worst, kind="stable")[: min(FIRST_ROWS // 4, np.count_nonzero(worst))]
    lacking = commonest[absent[:, commonest].any(axis=0)]
    return list(dict.fromkeys([0, *commonest[: FIRST_ROWS // 3], *furthest, *lacking, *commonest]))
