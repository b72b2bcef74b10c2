"""The Humanitarian OpenStreetMap Team's buffered regions, and the builds of its hot-oam-dataset."""
