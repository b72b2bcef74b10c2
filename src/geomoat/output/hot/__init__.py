"""What `geomoat hot` writes into a build: splits.json, the parquet with its card, and the STAC collection."""
