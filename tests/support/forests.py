"""Small catalogues of plots and missions, as users' files."""

from pathlib import Path

import numpy as np

from support.output_folders import rows_of

METRE = 1 / 111_320
"""In degrees, along the equator."""


def strip(west, east, half_height=10):
    """A box on the equator, from metres."""
    edges = {"west": west, "south": -half_height, "east": east, "north": half_height}
    return {f"bbox_{name}": metres * METRE for name, metres in edges.items()}


def plots(count=60):
    """A plot of 20 m every kilometre."""
    return [
        {"plot_id": f"{i:04d}", "project_name": "abc"[i % 3], **strip(1000 * i, 1000 * i + 20)} for i in range(count)
    ]


def missions(count=60):
    """Two missions at every other kilometre: the first half over plots, the rest over none. Ids collide with plots'."""
    return [
        {
            "mission_id": f"{i:04d}",
            "project_id": "xy"[i // 2 % 2],
            "altitude_nominal": (120, 80)[i % 2],
            "camera_pitch": (0, 25)[i % 2],
            **strip(start - 50, start + 70, 60),
        }
        for i in range(count)
        for start in [2000 * (i // 2) + 500 * (i >= count // 2)]
    ]


def trees(count=60):
    random = np.random.default_rng(0)
    return [
        {
            "plot_id": f"{i:04d}",
            "species_code": random.choice(["ABCO", "PIPO", "QUKE"]),
            "dbh": round(random.uniform(5, 80), 1),
            "live_dead": random.choice(["L", "L", "L", "D"]),
        }
        for i in range(count)
        for _ in range(random.integers(5, 20))
    ]


def splits(folder="splits"):
    """Each item's split, by kind and id."""
    return {(row["kind"], row["id"]): row["split"] for row in rows_of(Path(folder) / "split_manifest.csv")}
