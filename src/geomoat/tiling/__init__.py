"""From large rasters and their labels to tiles: first as a catalogue to split, then as a dataset on disk."""
