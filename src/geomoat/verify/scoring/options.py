"""The options of `score`."""

from typing import Any

from geomoat.model import values
from geomoat.model.options import OptionSet, Topic
from geomoat.model.stages import ReadOptions

SCORE = Topic("Predictions")


class ScoreOptions(OptionSet):
    """Where the predictions are, and what their columns mean."""

    predictions: tuple[Any, ...] = SCORE.option(
        "FILE", "ids with a model's predictions; give several to compare models", values.table, repeats=True
    )
    predictions_id: str | None = SCORE.option(
        "COL", "the column of their ids; 'none' if they are in the order of the input's rows"
    )
    predicted: tuple[str, ...] = SCORE.option("COL", "a column of predicted values or classes", repeats=True)
    probability: tuple[str, ...] = SCORE.option(
        "COL", "the probability of one of two classes, or of each class, as in 'p_*'", repeats=True
    )
    positive: str | None = SCORE.option("CLASS", "the class that a single probability is of")
    item_score: tuple[str, ...] = SCORE.option("COL", "a score for each item, such as IoU, to average", repeats=True)
    encoding: str | None = ReadOptions.shared("encoding")
