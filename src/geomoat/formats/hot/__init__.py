"""The formats of the Humanitarian OpenStreetMap Team's hot-oam-dataset: a local build, and its published parquet."""

from pathlib import Path

from geomoat.formats.source import Source


class HotDataset:
    @staticmethod
    def open(path: Path) -> Source | None:
        if not path.is_dir() and path.suffix.lower() != ".parquet":
            return None
        from geomoat.formats.hot.build import HotBuild
        from geomoat.formats.hot.published import HotParquet

        return HotBuild.open(path) or HotParquet.open(path)
