"""The names in an output folder. They are part of the stored format."""

MANIFEST = "split_manifest.csv"
PREVIOUS_MANIFEST = "split_manifest.previous.csv"
SUMMARY = "split_summary.csv"
EXCLUSIONS = "fold_exclusions.csv"
FOLD_IDS = "fold_ids"
VANISHED = "vanished_ids.csv"
RECORD = "split.json"
REPORT = "report.html"

# Hidden, so that a loader that takes every table in the folder does not take these for data.
INVENTORY = ".geomoat/files.json"
MEMORY = ".geomoat/memory.arrow"
