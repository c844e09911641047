"""Ratings on the Elo scale from counts of battles."""

import numpy as np

from evaluator.stats import bradley_terry
from evaluator.stats.arrays import Floats, blocks
from evaluator.stats.resampling import RESAMPLES, SEED, interval


def ratings(wins: Floats, ties: Floats) -> tuple[Floats, Floats, Floats]:
    """Bradley-Terry ratings around a mean of 1000, and the ends of their 95% intervals from redrawn battles."""
    counts = np.stack([wins, ties])
    seen = np.nonzero(counts)
    total = int(counts.sum())
    random = np.random.RandomState(SEED)
    resampled = np.empty((RESAMPLES, len(wins)))
    for block in blocks(RESAMPLES, 8 * counts.size):
        redrawn = np.zeros((block.stop - block.start, *counts.shape))
        redrawn[:, seen[0], seen[1], seen[2]] = random.multinomial(total, counts[seen] / total, size=len(redrawn))
        resampled[block] = _fit(redrawn[:, 0], redrawn[:, 1])
    low, high = np.array([interval(column) or (np.nan, np.nan) for column in resampled.T]).T
    return _fit(wins[None], ties[None])[0], low, high


def _fit(wins: Floats, ties: Floats) -> Floats:
    points = wins + (ties + ties.transpose(0, 2, 1)) / 2
    rated: Floats = 1000 + 400 / np.log(10) * bradley_terry.strengths(
        points.sum(axis=2), points + points.transpose(0, 2, 1)
    )
    return rated
