"""A model's scores on the held-out items, with intervals that allow for spatial correlation."""
