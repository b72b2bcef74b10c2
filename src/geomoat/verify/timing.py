"""How splits lie in time: their periods, and the least time between a held-out item and its training side."""

import numpy as np

from geomoat.model.figures import Timing
from geomoat.model.partition import Partition
from geomoat.model.times import DAY, Times


def measure_times(times: Times, partition: Partition) -> Timing:
    periods = {
        name: (times.show(times.first[items].min()), times.show(times.last[items].max()))
        for name, items in partition.members.items()
    }
    least = np.inf
    for name in partition.held_out:
        own, others = times.take(partition.members[name]), times.take(partition.opposite(name))
        for earlier, later in ((own, others), (others, own)):
            order = np.argsort(earlier.first)
            latest = np.r_[-np.inf, np.maximum.accumulate(earlier.last[order])]
            gaps = later.first - latest[np.searchsorted(earlier.first[order], later.first, "right")]
            least = min(least, gaps.min(initial=np.inf))
    return Timing(periods, max(0.0, float(least)) / (DAY if times.are_dates else 1))
