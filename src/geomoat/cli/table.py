"""The table of actual against target, in the first of its layouts that fits the terminal."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len

from geomoat.model.arrays import Floats
from geomoat.model.diagnostics import counted, titled
from geomoat.model.outcome import Balance

MOST_ROWS = 12
MOST_MEASURES_ACROSS = 4
LONGEST_NAME, SHORT_NAME = 32, 14
SMALL_TARGET = 10
"""Added to a target before a miss is divided by it, so that one object of a rare class is not the worst miss."""


def balance_lines(splits: Sequence[str], classes: Sequence[str], balance: Balance, width: int) -> list[str]:
    """The header, the rows, and a line on what was left out, if anything was."""
    names = [titled("class", name) if name in classes else name for name in balance.measures]
    for lines in _layouts([titled("split", name) for name in splits], names, balance, width):
        if max(map(cell_len, lines)) <= width:
            break
    return lines


def _layouts(splits: list[str], names: list[str], balance: Balance, width: int) -> Iterator[list[str]]:
    """The splits across, first with their targets and then without; and else down the side, with ever fewer columns."""
    misses = np.abs(balance.actual - balance.target) / (np.abs(balance.target) + SMALL_TARGET)
    ranked = _commonest_and_worst(balance.target.sum(axis=0), misses.max(axis=0))
    shown = sorted(ranked[:MOST_ROWS])
    numbers = {measure: _numbers(balance.actual[:, measure], balance.target[:, measure]) for measure in shown}
    both = {measure: [" / ".join(pair) for pair in pairs] for measure, pairs in numbers.items()}
    rest = [f"  and {len(names) - len(shown):,} more"] * (len(shown) < len(names))
    yield _aligned([["actual / target", *splits], *([names[each], *both[each]] for each in shown)], width) + rest

    rows = [[names[each], *(actual for actual, _ in numbers[each]), _worst_miss(balance, each)] for each in shown]
    yield _aligned([["actual", *splits, "worst miss"], *rows], width) + rest

    down = sorted(np.argsort(-misses.max(axis=1), kind="stable")[:MOST_ROWS])
    for count in range(MOST_MEASURES_ACROSS, 0, -1):
        across = sorted(ranked[:count])
        rows = [[splits[split], *(both[each][split] for each in across)] for split in down]
        left_out = {"more split": len(splits) - len(down), "more column": len(names) - len(across)}
        rest = [f"  and {counted(number, what)}" for what, number in left_out.items() if number]
        yield _aligned([["actual / target", *(names[each] for each in across)], *rows], width) + rest


def _commonest_and_worst(totals: Floats, misses: Floats) -> list[int]:
    """The measures: the items first, and then in turn those furthest from their targets and the largest."""
    commonest = 1 + np.argsort(-np.abs(totals[1:]), kind="stable")
    worst = commonest[np.argsort(-misses[commonest], kind="stable")]
    return list(dict.fromkeys([0, *np.column_stack([worst, commonest]).ravel().tolist()]))


def _numbers(actual: Floats, target: Floats) -> list[tuple[str, str]]:
    """Counts of pixels are given in millions, so that a row fits a terminal."""
    largest = abs(target).max()
    unit, form = (1e6, "{:,.1f}M") if largest >= 1e7 else (1, "{:,.0f}")
    if (actual % 1).any() and largest < 1000:  # the sums of a --value
        form = "{:.4g}"
    return [(form.format(one / unit), form.format(other / unit)) for one, other in zip(actual, target, strict=True)]


def _worst_miss(balance: Balance, measure: int) -> str:
    actual, target = balance.actual[:, measure], balance.target[:, measure]
    shares = (actual - target) / np.where(target, np.abs(target), np.inf)
    return f"{shares[np.abs(shares).argmax()]:+z.0%}".replace("+0%", "0%")


def _aligned(rows: list[list[str]], width: int) -> list[str]:
    """The first column holds names, which give up as much of their length as they can spare."""
    cells = [[_shortened(cell, LONGEST_NAME) for cell in row[1:]] for row in rows]
    widths = [2 + max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    room = min(LONGEST_NAME, max(SHORT_NAME, cell_len(rows[0][0]), width - sum(widths) - 2))
    headings, names = zip(*_under_headings([row[0] for row in rows], room), strict=True)
    longest, lines = max(map(cell_len, names)), []
    for before, heading, name, row in zip(("", *headings), headings, names, cells, strict=False):
        if heading not in ("", before):
            lines.append(f"  {_shortened(heading, LONGEST_NAME)}")
        numbers = (" " * (wide - cell_len(cell)) + cell for cell, wide in zip(row, widths, strict=True))
        lines.append(f"  {name}{' ' * (longest - cell_len(name))}{''.join(numbers)}")
    return lines


def _under_headings(names: list[str], room: int) -> Iterator[tuple[str, str]]:
    """Each name's heading and the rest. Where 'height: 2 to 5' is too long, 'height' heads its bins."""
    parts = [name.rpartition(": ") for name in names]
    too_long = {heading for (heading, _, _), name in zip(parts, names, strict=True) if cell_len(name) > room}
    for (heading, _, rest), name in zip(parts, names, strict=True):
        yield (
            (heading, f"  {_shortened(rest, room - 2)}")
            if heading and heading in too_long
            else ("", _shortened(name, room))
        )


def _shortened(name: str, most: int) -> str:
    """On one line, and without its middle if it is too long: bins and numbered names differ at their ends."""
    name = " ".join(name.split())
    shorter = (f"{name[: kept - kept // 2]}..{name[len(name) - kept // 2 :]}" for kept in range(most - 2, 0, -1))
    return name if cell_len(name) <= most else next(each for each in shorter if cell_len(each) <= most)
