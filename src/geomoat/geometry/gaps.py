"""The exact gap between two footprints: OVERLAP, or the straight distance between their edges."""

from math import cos, hypot, inf, radians, sin, sqrt

from geomoat.compute.compiled import inner
from geomoat.geometry.earth import EQUATORIAL_RADIUS, METRES_PER_DEGREE, POLAR_RADIUS
from geomoat.geometry.outlines import BLOCK, Outlines
from geomoat.geometry.paths import END, SHELL
from geomoat.geometry.vectors import Vector, cross, distance, dot, minus, moved, row, unit, upward
from geomoat.model.arrays import Floats

OVERLAP = -1.0
SAG_MATTERS = 100.0
"""Metres. Nearer than this, it matters that a long edge is a chord that runs below the ground."""

Box = tuple[float, float, float, float]
Latitude = tuple[float, float]


@inner
def touch_tolerance(on_earth: bool) -> float:
    """The distance below which two points count as the same, to allow for rounding."""
    return 1e-6 if on_earth else 1e-9


@inner
def box_at(boxes: Floats, index: int) -> Box:
    return boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]


@inner
def box_gap(a: Box, a_inset: float, b: Box, b_inset: float, on_earth: bool) -> float:
    """The gap between two boxes, in closed form. They overlap only if they still meet when shrunk by their insets."""
    a_wide, a_tall, b_wide, b_tall = a[2] - a[0], a[3] - a[1], b[2] - b[0], b[3] - b[1]
    between = abs(a[0] + a[2] - b[0] - b[2]) / 2
    if on_earth and between > 180:
        between = abs(between - 360)
    across, along = between - (a_wide + b_wide) / 2, max(a[1] - b[3], b[1] - a[3])
    x_scale = y_scale = METRES_PER_DEGREE if on_earth else 1.0
    if along * y_scale <= touch_tolerance(on_earth):
        if on_earth:
            x_scale *= cos(radians(max(0.0, a[1], b[1], -a[3], -b[3])))
        insets = min(a_inset, a_wide * x_scale / 4, a_tall * y_scale / 4)
        insets += min(b_inset, b_wide * x_scale / 4, b_tall * y_scale / 4)
        apart = max(across * x_scale, along * y_scale)
        if apart <= touch_tolerance(on_earth):
            return OVERLAP if apart + insets <= touch_tolerance(on_earth) else 0.0
    if not on_earth:
        return hypot(max(across, 0.0), max(along, 0.0))
    return _between_meridians(_reduced(a[1]), _reduced(a[3]), _reduced(b[1]), _reduced(b[3]), max(across, 0.0))


@inner
def _reduced(degrees: float) -> Latitude:
    """The cosine and sine of the reduced (parametric) latitude."""
    out, up = EQUATORIAL_RADIUS * cos(radians(degrees)), POLAR_RADIUS * sin(radians(degrees))
    length = sqrt(out * out + up * up)
    return out / length, up / length


@inner
def _chord_squared(a: Latitude, b: Latitude, versine: float) -> float:
    out, up = a[0] - b[0], a[1] - b[1]
    return EQUATORIAL_RADIUS**2 * (out * out + 2 * a[0] * b[0] * versine) + POLAR_RADIUS**2 * up * up


@inner
def _to_meridian(point: Latitude, south: Latitude, north: Latitude, versine: float) -> float:
    """The squared chord from a point to an arc of a meridian. `versine` is of their difference in longitude."""
    least = min(_chord_squared(point, south, versine), _chord_squared(point, north, versine))
    out, up = point[0] * (1 - versine), point[1]
    length = sqrt(out * out + up * up)
    if out > 0 and out * south[1] < up * south[0] and up * north[0] < out * north[1]:
        return min(least, _chord_squared(point, (out / length, up / length), versine))
    return least


@inner
def _between_meridians(a_south: Latitude, a_north: Latitude, b_south: Latitude, b_north: Latitude, lon: float) -> float:
    """The shortest chord between two arcs of meridians that are `lon` degrees apart."""
    versine = 2 * sin(radians(lon) / 2) ** 2
    from_a = min(_to_meridian(a_south, b_south, b_north, versine), _to_meridian(a_north, b_south, b_north, versine))
    from_b = min(_to_meridian(b_south, a_south, a_north, versine), _to_meridian(b_north, a_south, a_north, versine))
    return sqrt(min(from_a, from_b))


@inner
def _from_origin(start: Vector, stop: Vector) -> float:
    """The squared distance from the origin to a segment."""
    along = minus(stop, start)
    foot = moved(start, along, min(max(-dot(start, along) / (dot(along, along) + 1e-300), 0.0), 1.0))
    return dot(foot, foot)


@inner
def _to_edge(point: Vector, start: Vector, stop: Vector, on_earth: bool) -> float:
    """The squared distance from a point to an edge. On Earth, a near edge is projected on the tangent plane."""
    start, stop = minus(start, point), minus(stop, point)
    squared = _from_origin(start, stop)
    if on_earth and squared < SAG_MATTERS**2:
        down = -1 / dot(point, point)
        return _from_origin(moved(start, point, down * dot(start, point)), moved(stop, point, down * dot(stop, point)))
    return squared


@inner
def _edge(outlines: Outlines, v: int, shrink: float) -> tuple[Vector, Vector]:
    """The ends of the edge that leaves vertex `v`: on the outline if `shrink` is 0, on the core if it is 1."""
    after = v if outlines.edges[v] == END else v + 1
    return (
        moved(row(outlines.vertices, v), row(outlines.inward, v), shrink),
        moved(row(outlines.vertices, after), row(outlines.inward, after), shrink),
    )


@inner
def _block_vertices(outlines: Outlines, item: int, block: int) -> tuple[int, int]:
    start = outlines.first[item] + (block - outlines.first_block[item]) * BLOCK
    return start, min(start + BLOCK, outlines.first[item + 1])


@inner
def _clearance(outlines: Outlines, block: int, point: Vector) -> float:
    """The distance from a point to a block's bounding sphere, negative inside it."""
    return float(distance(row(outlines.spheres, block), point) - outlines.spheres[block, 3])


@inner
def _between_blocks(
    outlines: Outlines, a: int, a_block: int, b: int, b_block: int, shrink: float, least: float, on_earth: bool
) -> float:
    """The least distance between the edges of two blocks, or `least` if that is less."""
    (a_start, a_stop), (b_start, b_stop) = _block_vertices(outlines, a, a_block), _block_vertices(outlines, b, b_block)
    for v in range(a_start, a_stop):
        p, p_next = _edge(outlines, v, shrink)
        if _clearance(outlines, b_block, p) - distance(p, p_next) >= least:
            continue
        sideways, squared = cross(upward(p, on_earth), minus(p_next, p)), inf
        for w in range(b_start, b_stop):
            q, q_next = _edge(outlines, w, shrink)
            squared = min(squared, _to_edge(p, q, q_next, on_earth), _to_edge(q, p, p_next, on_earth))
            side, next_side = dot(sideways, minus(q, p)), dot(sideways, minus(q_next, p))
            if side * next_side < 0:  # the edges may cross
                crossing = moved(q, minus(q_next, q), side / (side - next_side))
                squared = min(squared, _to_edge(crossing, p, p_next, on_earth))
        least = min(least, sqrt(squared))
    return least


@inner
def _nearest_block(outlines: Outlines, item: int, point: Vector) -> Vector:
    """The centre of the item's block that is nearest to the point."""
    best = row(outlines.spheres, outlines.first_block[item])
    for block in range(outlines.first_block[item] + 1, outlines.first_block[item + 1]):
        if distance(row(outlines.spheres, block), point) < distance(best, point):
            best = row(outlines.spheres, block)
    return best


@inner
def _contains(outlines: Outlines, item: int, point: Vector, on_earth: bool) -> bool:
    """Whether the point lies in the item's core, by ray casting."""
    up = upward(point, on_earth)
    sideways = unit(cross(up, (0.0, 0.0, 1.0) if abs(up[2]) < 0.7 else (1.0, 0.0, 0.0)))
    ahead, inside = cross(up, sideways), False
    for block in range(outlines.first_block[item], outlines.first_block[item + 1]):
        if abs(dot(sideways, minus(row(outlines.spheres, block), point))) > outlines.spheres[block, 3]:
            continue
        start, stop = _block_vertices(outlines, item, block)
        for v in range(start, stop):
            q, q_next = _edge(outlines, v, 1.0)
            side, next_side = dot(sideways, minus(q, point)), dot(sideways, minus(q_next, point))
            if outlines.edges[v] >= SHELL and (side > 0) != (next_side > 0):
                inside ^= dot(ahead, moved(minus(q, point), minus(q_next, q), side / (side - next_side))) > 0
    return inside


@inner
def _starts_within(outlines: Outlines, a: int, b: int, b_centre: Vector, b_reach: float, on_earth: bool) -> bool:
    """Whether a path of `a` starts within the core of `b`."""
    for block in range(outlines.first_block[a], outlines.first_block[a + 1]):
        if _clearance(outlines, block, b_centre) <= b_reach:
            start, stop = _block_vertices(outlines, a, block)
            for v in range(start, stop):
                if v == outlines.first[a] or outlines.edges[v - 1] == END:
                    point = _edge(outlines, v, 1.0)[0]
                    if distance(point, b_centre) <= b_reach and _contains(outlines, b, point, on_earth):
                        return True
    return False


@inner
def outline_gap(
    outlines: Outlines, centres: Floats, reach: Floats, a: int, b: int, limit: float, exact: bool, on_earth: bool
) -> float:
    """The gap between two outlines if it is below the limit, else any value that is not.

    Unless `exact`, any value below the limit may stand for a gap that is below it.
    """
    a, b = (a, b) if reach[a] > reach[b] or (reach[a] == reach[b] and a < b) else (b, a)
    centre = row(centres, b)
    may_overlap = distance(row(centres, a), centre) <= reach[a] + reach[b] + touch_tolerance(on_earth)
    for item, other in ((b, a), (a, b)):
        if may_overlap and _starts_within(outlines, item, other, row(centres, other), reach[other], on_earth):
            return OVERLAP

    least = 0.0
    for shrink in (1.0, 0.0):  # first whether the cores meet, then how far apart the outlines are
        if shrink and not may_overlap:
            continue
        least = touch_tolerance(on_earth) if shrink else limit
        if not shrink and limit > 0:
            near = _nearest_block(outlines, a, centre)
            least = min(limit, distance(near, _nearest_block(outlines, b, near)))
        for a_block in range(outlines.first_block[a], outlines.first_block[a + 1]):
            if least <= 0 or (least < limit and not (exact or shrink)):
                break
            if _clearance(outlines, a_block, centre) - reach[b] >= least:
                continue
            middle, radius = row(outlines.spheres, a_block), outlines.spheres[a_block, 3]
            for b_block in range(outlines.first_block[b], outlines.first_block[b + 1]):
                if _clearance(outlines, b_block, middle) - radius < least:
                    least = _between_blocks(outlines, a, a_block, b, b_block, shrink, least, on_earth)
                    if shrink and least < touch_tolerance(on_earth):
                        return OVERLAP
    return least if least >= touch_tolerance(on_earth) else 0.0
