"""Promises 1 and 2 by brute force, with Shapely and pyproj alone. Nothing here imports geomoat.

Geometries are in longitude and latitude, or on a plane with `planar=True` (and `frames`, if there are scenes).
Labels are a split's index for each item, or -1 for a dropped one.
"""

import numpy as np
import pyproj
import shapely
from scipy.spatial import KDTree

GEOD = pyproj.Geod(ellps="WGS84")
TO_SPACE = pyproj.Transformer.from_crs(4979, 4978, always_xy=True)
INSET = 0.005
ACCURACY = 0.001


def to_lon_lat(geometries, crs, step=100):
    """Projected geometries in degrees, with a vertex every `step` units so that their edges keep their course."""
    project = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    return shapely.transform(shapely.segmentize(geometries, step), project, interleaved=False)


def around(geometries, origins):
    """Each geometry in metres, on the azimuthal equidistant plane about its own origin."""
    points, owner = shapely.get_coordinates(geometries, return_index=True)
    azimuth, _, metres = GEOD.inv(*origins[owner].T, *points.T)
    plane = metres[:, None] * np.column_stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])
    return shapely.set_coordinates(shapely.force_2d(geometries), plane)


class Ground:
    def __init__(self, geometries, planar=False, frames=None, step=0.001):
        """`step` is the longest edge in degrees. None adds no vertices: for shapes from `to_lon_lat`."""
        self.planar = planar or frames is not None
        self.geometries = np.asarray(geometries, object)
        self.frames = np.zeros(len(geometries)) if frames is None else np.unique(frames, return_inverse=True)[1]
        if step and not self.planar:
            self.geometries = shapely.segmentize(self.geometries, step)
        points, owner = shapely.get_coordinates(self.geometries, return_index=True)
        first = np.unique(owner, return_index=True)[1]
        self.origins = points[first]
        if self.planar:
            space = np.column_stack([points, self.frames[owner] * 1e12])
        else:
            space = np.column_stack(TO_SPACE.transform(*points.T, np.zeros(len(points))))
        self.anchors = space[first]
        self.reach = np.maximum.reduceat(np.linalg.norm(space - self.anchors[owner], axis=1), first)

    def gaps(self, left, right):
        """The gap of each pair of items: -1 for an overlap, and infinity between frames."""
        left, right = np.where(self.reach[left] <= self.reach[right], [left, right], [right, left])
        a, b = self.geometries[left], self.geometries[right]
        if not self.planar:
            a, b = around(a, self.origins[left]), around(b, self.origins[left])
        gaps = shapely.distance(a, b)
        meet = np.flatnonzero(gaps < 1e-7)
        cores = [np.where(shapely.area(s) > 0, shapely.buffer(s, -INSET), s) for s in (a[meet], b[meet])]
        gaps[meet[shapely.distance(*cores) < 1e-7]] = -1
        return np.where(self.frames[left] == self.frames[right], gaps, np.inf)

    def all_gaps(self):
        """Items by items."""
        count = len(self.geometries)
        gaps, (left, right) = np.full((count, count), -1.0), np.triu_indices(count, 1)
        gaps[left, right] = gaps[right, left] = self.gaps(left, right)
        return gaps

    def too_near(self, items, others, buffer):
        """For each item: whether it overlaps one of the others, or is nearer than the buffer to one."""
        items, others = np.asarray(items), np.asarray(others)
        if not len(items) or not len(others):
            return np.zeros(len(items), bool)
        tree = KDTree(self.anchors[others])
        apart, nearest = tree.query(self.anchors[items])
        radius = buffer + self.reach[items] + self.reach[others].max() + 1e-6
        found = apart * 1.001 < buffer if buffer < 5e5 else np.zeros(len(items), bool)
        unsure = np.flatnonzero(~found & (apart <= radius))
        found[unsure] = self.gaps(items[unsure], others[nearest[unsure]]) < buffer
        unsure = unsure[~found[unsure]]
        for part in np.array_split(unsure, 1 + len(unsure) // 500) if len(unsure) else ():
            lists = tree.query_ball_point(self.anchors[items[part]], radius[part])
            asked = np.repeat(part, [len(near) for near in lists])
            found[asked[self.gaps(items[asked], others[np.concatenate(lists).astype(int)]) < buffer]] = True
        return found

    def leaks(self, labels, buffer=0.0):
        """The items that are too near an item of an earlier split."""
        labels, found = np.asarray(labels), []
        for split in range(1, labels.max() + 1):
            items, earlier = np.flatnonzero(labels == split), np.flatnonzero((labels >= 0) & (labels < split))
            found += items[self.too_near(items, earlier, buffer * (1 - ACCURACY))].tolist()
        return found

    def needless_drops(self, labels, buffer=0.0, groups=None, allowed=None):
        """The dropped items that a split could take: an allowed one, with no neighbour or group mate in another."""
        labels = np.asarray(labels)
        dropped, splits = np.flatnonzero(labels < 0), labels.max() + 1 if allowed is None else allowed.shape[1]
        claims = np.zeros((len(dropped), splits), bool)
        for split in range(splits):
            members = np.flatnonzero(labels == split)
            claims[:, split] = self.too_near(dropped, members, buffer * (1 + ACCURACY))
            if groups is not None:
                claims[:, split] |= np.isin(np.asarray(groups)[dropped], np.asarray(groups)[members])
        is_open = claims.sum(axis=1, keepdims=True) == claims
        return dropped[(is_open if allowed is None else is_open & allowed[dropped]).any(axis=1)].tolist()


def leaks(geometries, labels, buffer=0.0, **ground):
    return Ground(geometries, **ground).leaks(labels, buffer)


def needless_drops(geometries, labels, buffer=0.0, groups=None, allowed=None, **ground):
    return Ground(geometries, **ground).needless_drops(labels, buffer, groups, allowed)
