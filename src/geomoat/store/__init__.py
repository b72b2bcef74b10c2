"""The output folder, read and written."""
