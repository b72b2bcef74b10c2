"""Ground points, each followed through the matches into every image that shows it.

An index returns only a few matches of each image, so where many show one place most pairs are never compared. Tracks
relate them all, in memory that grows with the images and not with the pairs.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from geomoat.compute.compiled import kernel
from geomoat.model.arrays import Floats, Ints

GRID = 5
"""Each image gets a point in every cell of a grid so fine. An overlap of less than a cell may hold none."""


def tracks_of(count: int, pairs: Ints, transforms: Floats) -> csr_array:
    """Images by tracks. Each of `transforms` maps the first image of its pair onto the second, as a `Match` does."""
    starts, ends = np.concatenate([pairs, pairs[:, ::-1]]).T
    order = np.argsort(starts, kind="stable")
    both_ways = np.concatenate([transforms, np.linalg.inv(transforms)])[order]
    images, tracks = _follow(np.searchsorted(starts[order], np.arange(count + 1)), ends[order], both_ways, GRID)
    # Each pair is a track too, however little its images share.
    images, tracks = np.r_[pairs.ravel(), images], np.r_[np.arange(len(pairs)).repeat(2), len(pairs) + tracks]
    return csr_array((np.ones(len(images), bool), (images, tracks)), shape=(count, tracks.max(initial=-1) + 1))


@partial(kernel, allocates=True)
def _follow(offsets: Ints, neighbours: Ints, transforms: Floats, grid: int) -> tuple[Ints, Ints]:
    """Breadth first, so that a point reaches each image through the fewest matches, and so with the least drift."""
    count = len(offsets) - 1
    is_covered, last_track = np.zeros((count, grid, grid), np.bool_), np.full(count, -1)
    queue, xs, ys = np.empty(count, np.int64), np.empty(count), np.empty(count)
    images, tracks, track = [0][:0], [0][:0], 0
    for start in range(count):
        for cell in range(grid * grid if offsets[start] < offsets[start + 1] else 0):
            if is_covered[start, cell // grid, cell % grid]:
                continue
            queue[0], xs[0], ys[0], last_track[start] = (
                start,
                (cell % grid + 0.5) / grid,
                (cell // grid + 0.5) / grid,
                track,
            )
            done, reached = 0, 1
            while done < reached:
                image, x, y = queue[done], xs[done], ys[done]
                is_covered[image, int(y * grid), int(x * grid)] = True
                for match in range(offsets[image], offsets[image + 1]):
                    other, to = neighbours[match], transforms[match]
                    if last_track[other] != track:
                        across, down = to[0, 0] * x + to[0, 1] * y + to[0, 2], to[1, 0] * x + to[1, 1] * y + to[1, 2]
                        depth = to[2, 0] * x + to[2, 1] * y + to[2, 2]
                        if 0 <= across < depth and 0 <= down < depth:
                            queue[reached], xs[reached], ys[reached], last_track[other] = (
                                other,
                                across / depth,
                                down / depth,
                                track,
                            )
                            reached += 1
                done += 1
            for member in range(reached if reached > 2 else 0):
                images.append(queue[member])
                tracks.append(track)
            track += 1
    return np.array(images), np.array(tracks)
