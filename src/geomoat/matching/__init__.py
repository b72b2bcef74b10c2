"""Finds the images that show the same ground, from their pixels alone. It needs the `images` extra.

`decoding` and `features` reduce each image to keypoints and a thumbnail, which `storage` caches. `retrieval` proposes
pairs from an index, `verification` confirms them geometrically, and `tracks` relates the images that were never
compared. `search` runs those steps.
"""
