"""What a run measured. The names of the fields are the keys that `--json` prints and `split.json` stores."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any, Literal

import numpy as np

from geomoat.model.arrays import DROPPED
from geomoat.model.partition import Partition

AreaFit = Literal["matched", "too_near", "too_far"]


@dataclass(frozen=True)
class Tally:
    """How many items are in each split, and how many are dropped for each reason."""

    items: int
    kept: int
    dropped: int
    dropped_share: float
    drop_reasons: dict[str, int]
    sizes: dict[str, int]
    cut_share: float | None = None
    """With folds: the share of all items that is excluded from the average fold's training side."""

    @classmethod
    def of(cls, partition: Partition) -> Tally:
        count, is_dropped = len(partition), partition.assignment == DROPPED
        dropped = int(np.count_nonzero(is_dropped))
        reasons = [] if partition.reasons is None else partition.reasons.filter(is_dropped).value_counts().to_pylist()
        by_reason = dict(sorted((each["values"], each["counts"]) for each in reasons))
        excluded = [len(each.excluded) for each in partition.folds.values()]
        cut_share = sum(excluded) / len(excluded) / count if excluded else None
        return cls(count, count - dropped, dropped, dropped / count, by_reason, partition.sizes, cut_share)


@dataclass(frozen=True)
class Spacing:
    """How the splits lie on the ground. A gap is negative for an overlap, and None where there is none to measure."""

    unit: str | None
    buffer: float | None
    gap: float | None
    gaps: dict[str, dict[str, float | None]]
    places: dict[str, int] | None = None
    """The number of separate places in each held-out split."""
    checked: tuple[str, ...] | None = None
    """What was compared between splits: ids, and any of times, footprints, features, names, pixels and groups."""


@dataclass(frozen=True)
class Timing:
    periods: dict[str, tuple[str, str]]
    """Each split's first and last time."""
    time_gap: float
    """The least between a held-out item and another split: in days, or in the unit of a column of numbers."""


@dataclass(frozen=True)
class BalanceErrors:
    error: float
    """The sum of |actual - target| / max(1, target)."""
    mix_error: float
    size_error: float
    sums: dict[str, dict[str, float]] | None = None
    """The sum of each regression target in each split."""


@dataclass(frozen=True)
class Optimality:
    bound: float
    """No split that keeps the same promises has a lower error."""
    optimal: bool


@dataclass(frozen=True)
class RangeFigures:
    range_m: float | None
    """In the footprints' unit, which may be pixels."""
    range_status: str
    range_interval: tuple[float, float] | None
    range_of: str | None
    longest_lag: float
    correlation_at_gap: float | None = None
    within_range: dict[str, int] | None = None
    """For each held-out split, the items that lie within the range of training data."""
    range_about_trend: float | None = None
    """Where there is a trend across the area: the range of what it leaves."""


@dataclass(frozen=True)
class AreaMatch:
    """How distances from held-out to training items compare with those from the target area to the data."""

    W: float
    """The Wasserstein distance between the two distributions."""
    area_distance: float
    held_out_distance: float
    area_fit: AreaFit


@dataclass(frozen=True)
class BaselineScore:
    """R² of a model that copies the nearest training item, beside that of predicting the training mean."""

    of: str
    r2: float
    r2_of_training_mean: float


@dataclass(frozen=True)
class AuditFigures:
    items: int
    sizes: dict[str, int]
    leaking: dict[str, int]
    """For each held-out split, its items that leak against training."""
    leaking_by_kind: dict[str, dict[str, int]]
    offending: int
    missing_classes: dict[str, list[str]]
    copy_nearest: dict[str, BaselineScore]
    repeated_rows: int
    repeated_entries: int
    unlisted: int
    unknown_ids: int
    dropped: int


@dataclass(frozen=True)
class RepairFigures:
    changes: int
    moved: int
    leaking: dict[str, int]
    before: Figures


@dataclass(frozen=True)
class Figures:
    """A run has the sections that apply to it."""

    tally: Tally | None = None
    audit: AuditFigures | None = None
    repair: RepairFigures | None = None
    spacing: Spacing | None = None
    timing: Timing | None = None
    balance: BalanceErrors | None = None
    range: RangeFigures | None = None
    area: AreaMatch | None = None
    optimality: Optimality | None = None
    own: object = None
    """A dataclass of figures that only one command has."""

    def as_json(self) -> dict[str, Any]:
        """The fields of all sections side by side."""
        return {key: value for section in vars(self).values() for key, value in (_plain(section) or {}).items()}


def _plain(value: Any) -> Any:
    """A field that has a default is left out while it is None."""
    if isinstance(value, Figures):
        return value.as_json()
    if is_dataclass(value):
        shown = (
            each.name for each in fields(value) if each.default is MISSING or getattr(value, each.name) is not None
        )
        value = {name: getattr(value, name) for name in shown}
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    return value.item() if isinstance(value, np.generic) else value
