"""Points in space as tuples, which compiled code keeps in registers."""

from math import sqrt

from geomoat.compute.compiled import inner
from geomoat.model.arrays import Floats

Vector = tuple[float, float, float]


@inner
def row(array: Floats, index: int) -> Vector:
    return float(array[index, 0]), float(array[index, 1]), float(array[index, 2])


@inner
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def moved(a: Vector, direction: Vector, amount: float) -> Vector:
    return a[0] + amount * direction[0], a[1] + amount * direction[1], a[2] + amount * direction[2]


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def distance(a: Vector, b: Vector) -> float:
    between = minus(a, b)
    return sqrt(dot(between, between))


@inner
def unit(a: Vector) -> Vector:
    length = sqrt(dot(a, a)) + 1e-300
    return a[0] / length, a[1] / length, a[2] / length


@inner
def upward(point: Vector, on_earth: bool) -> Vector:
    return unit(point) if on_earth else (0.0, 0.0, 1.0)
