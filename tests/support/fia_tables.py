"""Made-up PLOT and TREE tables with the columns, control numbers and blanks of the FIA database."""

import numpy as np
import pandas as pd

PLACES = 30
VISITS = 3


def control_number(number):
    """Older ones have 14 digits, and newer ones more than a float can hold."""
    return f"{(10**7, 10**8, 10**10)[number % 3] + number}010661"


def tables():
    """Each place is visited three times, with coordinates blurred afresh. The last place has none."""
    random, plots, trees = np.random.default_rng(0), [], []
    for number in range(PLACES * VISITS):
        place, visit = divmod(number, VISITS)
        lon, lat = np.array([-71.8 + place % 6 / 10, 41.4 + place // 6 / 10]) + random.uniform(-0.005, 0.005, 2)
        shared = {"INVYR": 2005 + 7 * visit, "STATECD": 44, "UNITCD": 1, "COUNTYCD": 1 + place % 2, "PLOT": place // 2}
        plots.append(
            {
                "CN": control_number(number),
                "SRV_CN": control_number(900 + visit),
                "CTY_CN": control_number(910 + place % 2),
                "PREV_PLT_CN": control_number(number - 1) if visit else "",
                **shared,
                "PLOT_STATUS_CD": 1 if place % 10 else 2,
                "REMPER": "7.1" if visit else "",
                "LAT": f"{lat:.6f}" if place < PLACES - 1 else "",
                "LON": f"{lon:.6f}" if place < PLACES - 1 else "",
                "CREATED_DATE": "2020-05-13 10:11:12",
                "MICROPLOT_LOC": "OFFSET",
            }
        )
        for tree in range(random.integers(5, 15) if place % 10 else 0):
            status = random.choice([1, 1, 1, 1, 2, 0, 3])
            trees.append(
                {
                    "CN": control_number(1000 + len(trees)),
                    "PLT_CN": control_number(number),
                    "PREV_TRE_CN": "",
                    **shared,
                    "SUBP": 1 + tree % 4,
                    "TREE": 1 + tree,
                    "CONDID": 1,
                    "STATUSCD": status,
                    "SPCD": random.choice([129, 316, 833]),
                    "DIA": f"{random.uniform(1, 25):.1f}" if status in (1, 2) else "",
                    "HT": str(random.integers(20, 90)) if status == 1 and tree % 3 else "",
                    "TPA_UNADJ": "6.018046" if status in (1, 2) else "",
                }
            )
    return pd.DataFrame(plots), pd.DataFrame(trees)
