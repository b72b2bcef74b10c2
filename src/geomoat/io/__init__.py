"""Each file format, read and written."""
