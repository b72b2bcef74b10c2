"""Writes the output folder, and reads it again to extend, audit or export its split."""
