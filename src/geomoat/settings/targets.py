"""The choices of --to. A new one is a module of that name in `output/targets/`, and one line here."""

from typing import NamedTuple


class Target(NamedTuple):
    path: str
    """The file or folder that it becomes in the output folder."""
    needs_locations: bool


TARGETS = {
    "parquet": Target("parquet", needs_locations=False),
    "geoparquet": Target("footprints.parquet", needs_locations=True),
    "gpkg": Target("footprints.gpkg", needs_locations=True),
    "stac": Target("stac", needs_locations=True),
}
