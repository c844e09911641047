"""Array types, and the blocking that bounds memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

MEMORY_CELLS = 16_000_000
CACHE_CELLS = 100_000


def blocks(count: int, cells_each: int, budget: int = MEMORY_CELLS) -> Iterator[slice]:
    """Slices of range(count) that each take about `budget` array cells."""
    step = max(1, budget // max(1, cells_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """Division that gives NaN, and no warning, where the denominator is zero."""
    shape = np.broadcast_shapes(numerator.shape, denominator.shape)
    result: Floats = np.divide(numerator, denominator, out=np.full(shape, np.nan), where=denominator != 0, dtype=float)
    return result


def mean_of_defined(values: Floats, axis: int) -> Floats:
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))


def rounded(values: Floats, digits: int = 4) -> list[float | None]:
    """A vector as JSON holds it."""
    return [None if value != value else value for value in np.round(values.astype(float), digits).tolist()]
