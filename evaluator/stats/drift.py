"""Paired tests of whether a judge's two answers to the same prompts come from one judge.

If they do, swapping a prompt's two answers changes nothing, however noisy the judge is. So a test compares its figure
with those of random swaps. The three levels add up to 1.6%, since only a loss of agreement counts, and that has half
of its test's 1%.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from evaluator.stats.arrays import Floats, Ints, ratio
from evaluator.stats.resampling import SEED

LEVEL = 0.01
UNSCORED_LEVEL = 0.001
SWAPS = 3999
ROUNDING = 1e-6  # a relative difference that storing a score may cause


class Readings(NamedTuple):
    """One entry for each case, or NaN where the judge gave no verdict."""

    scores: Floats
    opinions: Floats  # what should follow people's labels. For a single response, that is its score


@dataclass(frozen=True)
class PairedTest:
    before: float
    after: float
    p: float
    changed: bool


class Drift(NamedTuple):
    """`score` is the mean, `agreement` a correlation with people, and `unscored` a count. None if it has no cases."""

    score: PairedTest | None
    agreement: PairedTest | None
    unscored: PairedTest

    @property
    def changed(self) -> bool:
        return any(test.changed for test in self if test)


def drift(before: Readings, after: Readings, human: Floats, benchmarks: Ints) -> Drift:
    """`human` is NaN where people gave no label, and `benchmarks` numbers the benchmark of each case."""
    both = ~np.isnan(before.scores + after.scores)
    rated = both & ~np.isnan(human)
    return Drift(
        _shift(before.scores[both], after.scores[both]),
        _agreement(before.opinions[rated], after.opinions[rated], human[rated], benchmarks[rated]),
        _unscored(before.scores, after.scores),
    )


def _shift(before: Floats, after: Floats) -> PairedTest | None:
    if not len(before):
        return None
    p = _two_sided(_signs(len(before)) @ (_unrounded(after, before) - before))
    return PairedTest(float(before.mean()), float(after.mean()), p, p <= LEVEL)


def _agreement(before: Floats, after: Floats, human: Floats, benchmarks: Ints) -> PairedTest | None:
    # Both answers are ranked together, so that a swap moves a rank and changes none.
    old, new = _ranks(np.append(before, _unrounded(after, before)), np.tile(benchmarks, 2)).reshape(2, -1)
    labels = _ranks(human, benchmarks)
    if not labels.any():
        return None
    terms = np.array([[ranks, ranks**2, ranks * labels] for ranks in (old, new)])
    middle, swapped = terms.sum(axis=(0, 2)) / 2, _signs(len(human)) @ (terms[1] - terms[0]).T / 2

    def correlations(sums: Floats) -> Floats:
        total, squares, products = sums.T
        spread = np.maximum(np.round(squares - total**2 / len(human), 9), 0)
        return np.nan_to_num(ratio(products, np.sqrt(spread * (labels**2).sum())))  # one score for all agrees with none

    earlier, later = correlations(middle - swapped), correlations(middle + swapped)
    p = _two_sided(later - earlier)
    return PairedTest(float(earlier[0]), float(later[0]), p, bool(p <= LEVEL and later[0] < earlier[0]))


def _unscored(before: Floats, after: Floats) -> PairedTest:
    """The sign test, of whether more verdicts were lost than gained."""
    was, now = np.isnan(before), np.isnan(after)
    p = float(scipy.special.bdtr(int((was & ~now).sum()), int((was != now).sum()), 0.5))
    return PairedTest(int(was.sum()), int(now.sum()), p, p <= UNSCORED_LEVEL)


def _unrounded(after: Floats, before: Floats) -> Floats:
    return np.where(np.isclose(after, before, rtol=ROUNDING, atol=0), before, after)


def _ranks(values: Floats, benchmarks: Ints) -> Floats:
    """Within each benchmark, from about -0.5 to 0.5."""
    ranks = np.zeros(len(values))
    for number in np.unique(benchmarks):
        own = values[benchmarks == number]
        ranks[benchmarks == number] = np.sign(own[:, None] - own).mean(axis=1) / 2
    return ranks


@lru_cache(maxsize=16)
def _signs(cases: int) -> Floats:
    """A row for the answers as they came, and then one for each random swap, with -1 where it swaps."""
    return np.vstack([np.ones(cases), np.random.RandomState(SEED).choice([-1.0, 1.0], (SWAPS, cases))])


def _two_sided(figures: Floats) -> float:
    """The share of the figures that are as far from zero as the first."""
    sizes = np.abs(figures)
    return float((sizes >= sizes[0] - 1e-9 * sizes.max()).mean())
