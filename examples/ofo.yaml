# The Open Forest Observatory's own choices, for `geomoat withhold`:
#
#   geomoat withhold plots.gpkg --missions missions.gpkg --trees trees.csv --pairs mission_pairs.csv --config ofo.yaml
#
# Flags override these keys. Paths are relative to the working directory.

thin: [NEON2023, Eshom2020]
never_plots: [0081, 0242..0269]
never_missions: [000078]

# From here on the values are also the defaults.
share: 18.5%
between: [15%, 22%]
thin_every: 4
min_dbh: 20
dbh_from_height: [0.3136489, 0.84623571]
common_species: 20
composition_clusters: 8
link_within: 20m
nadir_altitude: [100, 160]
nadir_pitch: [0, 10]
oblique_altitude: [60, 120]
oblique_pitch: [18, 38]

# OFO also uses these, from files that you supply.
# coregistered: coregistered_plots.csv
# plantations: []
# sample:
#   precipitation: annual_precipitation.tif
#   ecoregion: us_eco_l3.shp:US_L3NAME
