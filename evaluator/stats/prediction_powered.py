"""Systems' mean scores and their paired gaps, from a judge alone or corrected by people's labels.

Scores are instructions x systems, with NaN where there is none. The correction is PPI++ (Angelopoulos et al.).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from evaluator.stats.arrays import Bools, Floats, Ints, mean_of_defined

TIE = 1e-9  # of the largest magnitude


@dataclass(frozen=True, eq=False)
class Means:
    """Each system's score. The squares of a column of `terms` sum to its variance, and rows pair the systems up."""

    values: Floats
    terms: Floats
    counts: Ints  # how many scores set each system's degrees of freedom

    @classmethod
    def of(cls, scores: Floats) -> "Means":
        counts = np.sum(~np.isnan(scores), axis=0)
        return cls(mean_of_defined(scores, axis=0), _centred(scores) / np.sqrt(counts * (counts - 1.0)), counts)

    @property
    def margins(self) -> Floats:
        """Half the width of each score's 95% interval."""
        margins: Floats = scipy.special.stdtrit(self.counts - 1, 0.975) * np.sqrt(np.sum(self.terms**2, axis=0))
        return margins

    @cached_property
    def gaps(self) -> Floats:
        """[a, b] is a's score minus b's."""
        gaps = self.values[:, None] - self.values
        return np.where(np.abs(gaps) <= TIE * np.abs(self.values).max(), 0.0, gaps)

    @cached_property
    def gap_variances(self) -> Floats:
        products = self.terms.T @ self.terms
        squares = np.diag(products)
        variances: Floats = np.maximum(squares[:, None] + squares - 2 * products, 0)
        return variances

    @cached_property
    def gap_quantiles(self) -> Floats:
        """Student's t for the smaller count of each two systems."""
        quantiles = scipy.special.stdtrit(self.counts - 1, 0.975)
        return np.maximum(quantiles[:, None], quantiles)

    @cached_property
    def gap_margins(self) -> Floats:
        margins: Floats = self.gap_quantiles * np.sqrt(self.gap_variances)
        return margins

    @property
    def beats(self) -> Bools:
        return self.gaps > self.gap_margins


def slope(of: Floats, on: Floats) -> float:
    """The slope within systems, pooled over the responses that have both scores, and at least 0."""
    missing = np.isnan(of + on)
    x, y = (_centred(np.where(missing, np.nan, scores)) for scores in (on, of))
    # Equal scores differ from their mean by rounding error, which must not be taken for a spread.
    if np.abs(x).max() <= TIE * np.abs(on[~missing]).max():
        return 0.0
    return max(0.0, float(np.sum(x * y) / np.sum(x * x)))


def corrected(judge: Floats, human: Floats, weight: float) -> Means:
    """Scores on the human scale: the weighted judge over all responses, plus its error over the labelled ones."""
    overall, error = Means.of(weight * judge), Means.of(human - weight * judge)
    return Means(overall.values + error.values, overall.terms + error.terms, error.counts)


def labels_to_settle(judge: Floats, human: Floats, weight: float) -> Floats:
    """[a, b] is how many labels each would need for their gap, as it stands, to clear zero. NaN if no number would."""
    now, error = corrected(judge, human, weight), Means.of(human - weight * judge)
    # More labels shrink only the error's part of the variance.
    room = (now.gaps / now.gap_quantiles) ** 2 - (now.gap_variances - error.gap_variances)
    labelled = np.minimum(now.counts[:, None], now.counts)
    needed = np.full(room.shape, np.inf)
    np.divide(labelled * error.gap_variances, room, out=needed, where=(room > 0) & (now.gaps != 0))
    needed = np.maximum(np.ceil(needed), labelled + 1)
    scored = np.sum(~np.isnan(judge), axis=0)
    return np.where(needed <= np.minimum(scored[:, None], scored), needed, np.nan)


def favouritism(judge: Floats, human: Floats) -> tuple[Bools, Floats]:
    """[a, b]: whether the judge gives a more than b for responses that people rate alike, and how much more.

    Noise in either score flattens the slope on it, and that alone would look like a bias toward the best or the worst
    systems. So a bias has to show with each of the two scores as the yardstick.
    """
    judge_surplus = Means.of(judge - slope(judge, human) * human)
    human_surplus = Means.of(human - slope(human, judge) * judge)
    return judge_surplus.beats & human_surplus.beats.T, judge_surplus.gaps


def _centred(scores: Floats) -> Floats:
    """Each score minus its system's mean, and 0 where there is none."""
    return np.where(np.isnan(scores), 0.0, scores - mean_of_defined(scores, axis=0))
