"""A judge's accuracy on some of the pairs."""

import numpy as np

from evaluator.core.results import Estimate
from evaluator.core.scores import Scores
from evaluator.core.slices import Slice, Tally
from evaluator.pairs.data import METRICS, PairsData
from evaluator.pairs.measure import counted_pairs, marks_by_order, missing_pairs
from evaluator.stats.arrays import Bools, Ints
from evaluator.stats.pass_fail import design_effect, wilson


def measure_slice(benchmark: PairsData, scores: Scores, inside: Bools) -> Slice:
    points, counted = marks_by_order(benchmark, scores).sum(axis=1), inside & counted_pairs(scores)
    return Slice(
        labels=int(inside.sum()),
        scored=int((inside & ~missing_pairs(scores)).sum()),
        figures={
            name: _share(right, counted, benchmark.groups)
            for name, right in zip(METRICS, (points > 0, points == 2), strict=True)
        },
        mistakes={METRICS[0]: Tally(count=int((counted & (points <= 0)).sum()), of=int(counted.sum()))},
    )


def _share(right: Bools, counted: Bools, groups: Ints | None) -> Estimate | None:
    """With Wilson's interval, since every resample of a few right pairs is all right."""
    if not counted.any():
        return None
    effect = design_effect((counted & ~right).astype(np.float64), counted.astype(np.float64), groups)
    low, high = wilson((counted & right).sum() / effect, counted.sum() / effect)
    return Estimate(value=right[counted].mean(), low=low, high=high)
