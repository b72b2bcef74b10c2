from geomoat.cli import launch

launch()
