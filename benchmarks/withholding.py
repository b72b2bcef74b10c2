"""The search against OFO's greedy one: python benchmarks/withholding.py [FOLDER] [--seeds N]

It runs on generated catalogues. FOLDER adds a real one: plots.gpkg, missions.gpkg, trees.csv and mission_pairs.csv.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import geomoat

OFO_CONFIG = Path(__file__).resolve().parents[1] / "examples" / "ofo.yaml"
SPECIES = 12


def boxes(lon, lat, half_side):
    """Squares, with `half_side` in degrees."""
    edges = {"west": lon - half_side, "south": lat - half_side, "east": lon + half_side, "north": lat + half_side}
    return {f"bbox_{name}": values for name, values in edges.items()}


def catalogue(seed, sites=300):
    """Sites along a gradient that sets their forest. A site has a few plots, missions over them, or both."""
    random = np.random.default_rng(seed)
    lon, lat, wetness = random.uniform(-123, -118, sites), random.uniform(36, 42, sites), random.random(sites)
    projects = np.char.add("project", np.clip(wetness * 8 + random.normal(0, 1, sites), 0, 7).astype(int).astype(str))

    plot_sites = np.arange(sites).repeat(random.geometric(0.35, sites) * (random.random(sites) < 0.5))
    east, north = random.uniform(-0.001, 0.001, (2, len(plot_sites)))
    plots = {
        "plot_id": np.char.zfill(np.arange(len(plot_sites)).astype(str), 4),
        "project_name": projects[plot_sites],
        "precipitation": 400 + 1200 * wetness[plot_sites],
        **boxes(lon[plot_sites] + east, lat[plot_sites] + north, 0.0002),
    }

    mission_sites = np.arange(sites).repeat(random.poisson(1.5, sites))
    is_nadir = random.random(len(mission_sites)) < 0.5
    missions = {
        "mission_id": np.char.zfill(np.arange(len(mission_sites)).astype(str), 6),
        "project_name": projects[mission_sites],
        "precipitation": 400 + 1200 * wetness[mission_sites],
        "altitude_nominal": np.where(is_nadir, 120, 80),
        "camera_pitch": np.where(is_nadir, 0, 25),
        **boxes(lon[mission_sites], lat[mission_sites], 0.002),
    }

    stocking = random.lognormal(3.5 + wetness, 0.4)[plot_sites]
    tree_plots = np.arange(len(plot_sites)).repeat(random.poisson(stocking))
    tree_sites = plot_sites[tree_plots]
    trees = {
        "plot_id": plots["plot_id"][tree_plots],
        "species": np.clip(random.normal(wetness[tree_sites] * SPECIES, 1.5), 0, SPECIES - 1).astype(int),
        "dbh": random.lognormal(random.normal(3.3, 0.25, sites)[tree_sites], 0.5),
        "live_dead": np.where(random.random(len(tree_plots)) < 0.85, "L", "D"),
    }
    return {"plots": pa.table(plots), "missions": pa.table(missions), "trees": pa.table(trees)}


def real_catalogue(folder):
    files = {"plots": "plots.gpkg", "missions": "missions.gpkg", "trees": "trees.csv", "pairs": "mission_pairs.csv"}
    return {name: folder / file for name, file in files.items()} | {"fresh": True}


def compare(name, options, seed):
    greedy = geomoat.withhold(**options, method="greedy").figures
    start = time.perf_counter()
    search = geomoat.withhold(**options, seed=seed).figures
    seconds = time.perf_counter() - start
    print(f"{name}: {search['mismatch'] / greedy['mismatch']:.2f} of greedy's mismatch, in {seconds:.1f} s")
    for method, figures in (("search", search), ("greedy", greedy)):
        shares = ", ".join(f"{size} {share:.1%}" for size, share in figures["shares"].items())
        each = " / ".join(f"{population['mismatch']:.4f}" for population in figures["populations"].values())
        print(f"  {method}: mismatch {figures['mismatch']:.4f} (by population {each}); {shares}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    geomoat.withhold(**catalogue(0, sites=40))  # compiles the search
    for seed in range(arguments.seeds):
        compare(f"generated, seed {seed}", catalogue(seed), seed)
        if arguments.folder:
            options = real_catalogue(arguments.folder)
            compare(f"real, defaults, seed {seed}", options, seed)
            compare(f"real, ofo.yaml, seed {seed}", options | {"config": OFO_CONFIG}, seed)


if __name__ == "__main__":
    main()
