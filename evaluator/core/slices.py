"""A judge's figures on a part of a benchmark's labels."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from evaluator.core.results import Estimate

Values = NDArray[np.object_]  # a column's text for each response or pair


class Tally(BaseModel, frozen=True):
    """The mistakes of one kind, and how many could have been made."""

    count: int
    of: int


class Slice(BaseModel, frozen=True):
    """`figures` are keyed as a result's, and `mistakes` by the figure that they lie behind."""

    value: str = ""
    labels: int
    scored: int
    figures: dict[str, Estimate | None]
    mistakes: dict[str, Tally] = {}
