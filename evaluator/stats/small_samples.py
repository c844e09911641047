"""Intervals that keep their coverage on a few dozen labels, where a percentile interval is too narrow."""

import numpy as np
import scipy

from evaluator.stats import pass_fail, resampling
from evaluator.stats.arrays import Floats, Ints
from evaluator.stats.pass_fail import Bounds

NEARLY_ONE = 1 - 1e-9


def share_bounds(drawn: Floats, points: Floats, totals: Floats, groups: Ints) -> Bounds:
    """Spans the resampled interval and Wilson's. `drawn` is the share and its resamples; the others are by item."""
    effect = pass_fail.design_effect(totals - points, totals, groups)
    return _spanning(drawn, pass_fail.wilson(points.sum() / effect, totals.sum() / effect))


def correlation_bounds(drawn: Floats, count: int, units: int) -> Bounds:
    """Spans the resampled interval and one on Fisher's scale, for `count` responses in `units` independent groups.

    Its standard error is the resamples' or Bonett and Wright's, whichever is larger, and it takes Student's t.
    """
    z = np.arctanh(np.clip(drawn, -NEARLY_ONE, NEARLY_ONE))
    by_formula = np.sqrt((1 + drawn[0] ** 2 / 2) / max(count - 3, 1))
    # From quantiles, since one resample that agrees perfectly would swamp a standard deviation.
    low, high = np.nanpercentile(z[1:], [15.87, 84.13])
    margin = scipy.special.stdtrit(max(units - 1, 1), 0.975) * max(by_formula, (high - low) / 2)
    return _spanning(drawn, (float(np.tanh(z[0] - margin)), float(np.tanh(z[0] + margin))))


def _spanning(drawn: Floats, bounds: Bounds) -> Bounds:
    ends = (float(drawn[0]), *bounds, *(resampling.interval(drawn[1:]) or ()))
    return min(ends), max(ends)
