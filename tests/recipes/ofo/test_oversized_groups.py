import numpy as np
import pyarrow as pa

from geomoat.recipes.ofo.options import Band
from geomoat.recipes.ofo.problem import Size
from geomoat.recipes.ofo.representation import oversized_notes


def test_the_groups_that_are_not_named_are_counted():
    groups, band = np.arange(70) // 10, Band(share=0.05, low=0.01, high=0.1)
    notes = list(oversized_notes([Size("plots", np.ones(70))], groups, pa.array(map(str, range(70))), band))
    assert [note.code for note in notes[:-1]] == ["oversized_group"] * 5
    assert notes[-1].cause == "The same holds for 2 more groups."
