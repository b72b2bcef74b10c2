"""Time as a conflict rule: items of different splits keep a gap, and the past may have to come before the future."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geomoat.model.arrays import NOBODY, Flags, Floats, Ints
from geomoat.model.diagnostics import option
from geomoat.model.errors import InputError
from geomoat.model.outcome import ConflictKind
from geomoat.model.stages import SeparationOptions
from geomoat.model.times import Times
from geomoat.model.values import duration
from geomoat.problem.conflicts import ConflictRule

OUT_OF_ORDER = ConflictKind(
    "time_order",
    verb="are not later than",
    sought="held-out items that are not later than all that should come before them",
    absent="",
    why_dropped="",
)


@dataclass(frozen=True)
class TooNearInTime(ConflictRule):
    """Each item lasts from its first time until the gap after its last. Two whose spans overlap conflict."""

    times: Times
    ends: Floats
    gap: str
    """In words; empty if items must only not be of the same time."""
    is_forward: bool

    @classmethod
    def of(cls, times: Times, options: SeparationOptions) -> Self:
        gap, flag = options.time_gap or duration(0), option("time_gap", options.time_gap)
        if gap.amount and times.are_dates and not gap.unit:
            raise InputError(f"{flag} needs a unit, as in {option('time_gap', f'{gap}d')}.")
        if gap.amount and gap.unit and not (times.are_dates or times.are_years):
            raise InputError(
                f"{option('time')} names a column of numbers such as {times.show(times.first[0])}, which are neither "
                f"dates nor years, so {flag} cannot be applied. Give the gap in their unit, as a bare number."
            )
        return cls(times, times.after(gap), gap.in_words if gap.amount else "", options.time_order != "any")

    @property
    def starts(self) -> Floats:
        return self.times.first

    @property
    def kind(self) -> ConflictKind:
        apart = (
            f"there is a gap of at least {self.gap} between {{sides}}"
            if self.gap
            else "no time is shared between {sides}"
        )
        return ConflictKind(
            "time_gap",
            verb=f"lie less than {self.gap} from" if self.gap else "are of the same time as",
            sought=f"items of different splits {f'less than {self.gap} apart' if self.gap else 'from the same time'}",
            absent=f"training comes before testing, and {apart}" if self.is_forward else apart,
            why_dropped="Too near in time to another split",
        )

    def conflicts(self, items: Ints, others: Ints) -> Flags:
        """An item meets some other if more of them start before its end than end before its start."""
        begun = np.searchsorted(np.sort(self.starts[others]), self.ends[items], "left")
        return np.asarray(begun > np.searchsorted(np.sort(self.ends[others]), self.starts[items], "right"))

    def counterparts(self, items: Ints, others: Ints) -> tuple[Ints, Floats]:
        """Of the others that start before an item ends, the one that lasts longest."""
        others = others[np.argsort(self.starts[others], kind="stable")]
        latest_end = np.maximum.accumulate(self.ends[others])
        last_ended = np.r_[NOBODY, others[np.searchsorted(latest_end, latest_end)]]
        found = last_ended[np.searchsorted(self.starts[others], self.ends[items])]
        return np.where(self.ends[found] > self.starts[items], found, NOBODY), np.full(len(items), np.nan)

    def too_late(self, items: Ints, later: Ints) -> Flags:
        """Which items should end before all of `later` start, and do not. None does where the order is free."""
        return np.asarray(self.is_forward & (self.ends[items] > self.starts[later].min(initial=np.inf)))

    def too_early(self, items: Ints, earlier: Ints) -> Flags:
        """Which items should start after all of `earlier` have ended, and do not."""
        return np.asarray(self.is_forward & (self.starts[items] < self.ends[earlier].max(initial=-np.inf)))

    def evidence(self, items: Ints, counterparts: Ints) -> pa.Array:
        distinct, codes = np.unique(np.r_[self.starts[items], self.starts[counterparts]], return_inverse=True)
        texts = pa.array(map(self.times.show, distinct), pa.string()).take(codes)
        return pc.binary_join_element_wise(texts[: len(items)], texts[len(items) :], " and ")

    def take(self, items: Ints) -> Self:
        return replace(self, times=self.times.take(items), ends=self.ends[items])
