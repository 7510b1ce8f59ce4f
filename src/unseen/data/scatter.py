"""Two numeric columns of a table, which the workflow passes to the explorer."""

from dataclasses import dataclass

from unseen._typing import FloatArray
from unseen.data.splitting import SplitConstraints


@dataclass(frozen=True)
class ScatterData:
    """The development rows of a feature `x` and a target `y`. It never holds test rows."""

    table_name: str
    x_name: str
    y_name: str
    x: FloatArray
    y: FloatArray
    constraints: SplitConstraints
    seed: int
    notes: list[str]
