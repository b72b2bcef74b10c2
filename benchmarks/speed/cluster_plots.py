"""Five folds as most users make them, with no buffer, balance or check: python cluster_plots.py PLOTS.csv FOLDS.csv"""

import sys

import geopandas
import pandas as pd
from sklearn.cluster import KMeans

plots = pd.read_csv(sys.argv[1])
points = geopandas.GeoSeries.from_xy(plots["lon"], plots["lat"], crs=4326)
metres = points.to_crs(points.estimate_utm_crs()).get_coordinates()
plots.assign(fold=KMeans(5, random_state=0).fit_predict(metres)).to_csv(sys.argv[2], index=False)
