"""Judges a split from the answer and the rules alone. Nothing here knows how it was found."""
