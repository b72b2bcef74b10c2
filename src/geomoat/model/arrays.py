"""Names for the array types that pass between stages.

Docstrings give a matrix's shape as in 'items by classes': a row for each item, and a column for each class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

DROPPED = -1
"""In an assignment, which otherwise holds the index of each item's split: the item is in no split."""
NOBODY = -1
"""In place of an item's index, where there is no such item."""
