"""The scale that scores or labels are on, and labels that cannot be on it."""

import re

import numpy as np
from pydantic import BaseModel

from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.options import option
from evaluator.core.realizations import REALIZATIONS, plain_name
from evaluator.stats.arrays import Floats

SHORTEST_RATING_SCALE = 5
RARE = 30  # a slip is at most one label in this many


class Scale(BaseModel, frozen=True):
    """`two_valued` means that only its ends occur, as with pass and fail."""

    low: float
    high: float
    two_valued: bool = False

    @classmethod
    def seen(cls, values: Floats) -> "Scale":
        """From the lowest value to the highest. Nothing but 1, or nothing but 0, is taken for pass or fail."""
        distinct = np.unique(values[~np.isnan(values)]).tolist()
        if set(distinct) <= {0, 1}:
            return PASS_OR_FAIL
        return cls(low=distinct[0], high=distinct[-1], two_valued=len(distinct) == 2)

    @classmethod
    def parse(cls, text: str) -> "Scale":
        number = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"
        found = re.fullmatch(rf"{number}(?:-|–|to|\.\.){number}", text)
        if not found or float(found[1]) >= float(found[2]):
            raise InputError(f"{quoted(text)} is not a scale. Write its lowest and highest value, as in 1-5 or 0-1.")
        return cls(low=float(found[1]), high=float(found[2]), two_valued=(found[1], found[2]) == ("0", "1"))

    @classmethod
    def of_realization(cls, name: str | None) -> "Scale | None":
        """None for an unknown realization, or one without bounds."""
        found = REALIZATIONS.get(name := plain_name(name))
        if found is None or not np.isfinite(found.low):
            return None
        return cls(low=found.low, high=found.high, two_valued=name == "pass_fail")

    def negated(self) -> "Scale":
        return Scale(low=0 - self.high, high=0 - self.low, two_valued=self.two_valued)

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high) if self.two_valued else value

    def __str__(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}"


PASS_OR_FAIL = Scale(low=0, high=1, two_valued=True)


def outside_scale(labels: Floats, scale: Scale | None) -> list[tuple[int, str]]:
    """The position of each label that is outside the stated scale, or else far outside the others', and why."""
    if scale:
        stray, cure = np.flatnonzero((labels < scale.low) | (labels > scale.high)), "Correct it, or leave it blank."
        return [(at, f"the label {labels[at]:g} is outside the scale, {scale}. {cure}") for at in stray.tolist()]
    is_stray = _far_above(labels) | _far_above(-labels)
    if not is_stray.any():
        return []
    others = f"{labels[~is_stray].min():g} to {labels[~is_stray].max():g}"
    cure = f"Correct it or leave it blank. If it is meant, give the labels' range with {option('scale')}."
    return [
        (at, f"the label {labels[at]:g} is far outside the others, which run from {others}. {cure}")
        for at in np.flatnonzero(is_stray).tolist()
    ]


def _far_above(labels: Floats) -> np.ndarray:
    """The few highest labels, if the jump to them is longer than the whole scale below, counted from zero."""
    ordered = np.sort(labels)
    for at in range(max(len(ordered) - max(1, len(ordered) // RARE), 2), len(ordered)):
        span = max(ordered[at - 1], 0) - min(ordered[0], 0)
        is_pass_or_fail = span == 1 and ordered[at - 1] - ordered[0] == 1
        if ordered[at] - ordered[at - 1] > (span if is_pass_or_fail else max(span, SHORTEST_RATING_SCALE)):
            return np.asarray(labels >= ordered[at])
    return np.zeros(len(labels), bool)
