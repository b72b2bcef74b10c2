"""When each item was observed."""

from typing import NamedTuple, Self

import numpy as np

from geomoat.model.arrays import Floats, Ints
from geomoat.model.values import SECONDS, Duration

DAY = SECONDS["d"]


class Times(NamedTuple):
    """The first and the last time of each item's rows: seconds since 1970 for dates, or else the column's numbers."""

    first: Floats
    last: Floats
    are_dates: bool

    def take(self, items: Ints) -> Self:
        return self._replace(first=self.first[items], last=self.last[items])

    @property
    def are_years(self) -> bool:
        return not self.are_dates and self.first.min() >= 1000 and self.last.max() < 3000

    def after(self, gap: Duration) -> Floats:
        """For each item, the earliest later time that is at least the gap away. Months are the calendar's."""
        if not gap.amount:
            return np.nextafter(self.last, np.inf)
        if not self.are_dates:  # with a unit, they are years
            return self.last + gap.amount / {"": 1, "mo": 12, "s": 365 * DAY}[gap.unit]
        if gap.unit == "s":
            return self.last + gap.amount
        months = np.floor(self.last).astype(np.int64).astype("M8[s]").astype("M8[M]")
        own, later, beyond = (
            (months + step).astype("M8[s]").astype(float) for step in (0, int(gap.amount), int(gap.amount) + 1)
        )
        return np.asarray(np.minimum(later + self.last - own, beyond))

    def show(self, time: float) -> str:
        """As ISO text, with no time of day at midnight."""
        if not self.are_dates:
            return f"{time:.15g}"
        return str(np.datetime64(int(np.floor(time)), "s")).replace("T", " ").removesuffix(" 00:00:00")
