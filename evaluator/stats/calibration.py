"""Decisiveness and bias: a judge's pair win rates against people's (Gera et al., arXiv 2412.09569)."""

from functools import cached_property

import numpy as np
import scipy

from evaluator.stats.aggregation import pair_sums
from evaluator.stats.arrays import CACHE_CELLS, Floats, Ints, blocks, mean_of_defined, ratio

MIN_DECISIVENESS, MAX_DECISIVENESS = 0.1, 10_000.0
ALPHAS = np.geomspace(MIN_DECISIVENESS, MAX_DECISIVENESS, 289)
COARSE_STEP = 12
NEGLIGIBLE = 1e-10
MIN_BATTLES = 10
# Arena's ratings count ties as half wins, and pair win rates leave ties out.
TIE_CORRECTION = 1.6


def win_shares(wins: Floats, minimum: int = 1) -> Floats:
    """[a, b] is a's share of its decided comparisons with b; NaN with fewer than `minimum`."""
    decided = wins + wins.T
    return ratio(wins, np.where(decided >= minimum, decided, 0))


def implied_shares(ratings: Floats) -> Floats:
    shares: Floats = scipy.special.expit(TIE_CORRECTION * np.log(10) / 400 * (ratings[:, None] - ratings))
    np.fill_diagonal(shares, np.nan)
    return shares


def beta_curve(human: Floats, alpha: float) -> Floats:
    return np.asarray(scipy.special.betainc(alpha, alpha, human))


class BetaFit:
    """Fits decisiveness against one gold. The candidate curves are the costly part, so judges share them."""

    def __init__(self, human: Floats) -> None:
        self.human = human
        self._first, self._second = np.nonzero(np.triu(~np.isnan(human), 1))

    @cached_property
    def _curves(self) -> Floats:
        shares, pairs = np.unique(self.human[self._first, self._second], return_inverse=True)
        curves = np.empty((len(ALPHAS), len(pairs)), np.float32)
        for curve, alpha in zip(curves, ALPHAS, strict=True):
            # By Chernoff's bound, the curve is within (4x(1 - x))^alpha of 0 or 1.
            steep = (4 * shares * (1 - shares)) ** alpha > NEGLIGIBLE
            heights = np.round(shares)
            heights[steep] = beta_curve(shares[steep], alpha)
            curve[:] = heights[pairs]
        return curves

    def decisiveness(self, judged: Floats) -> float:
        """The alpha of least weighted absolute error; NaN if no pair carries weight."""
        shares = np.nan_to_num(judged[self._first, self._second], nan=0.5)
        weights, human = np.abs(shares - 0.5), self.human[self._first, self._second]
        if not (weights * (human - 0.5)).any():
            return float("nan")

        def loss(alpha: float) -> float:
            return float(weights @ np.abs(shares - beta_curve(human, alpha)))

        # The loss is not convex: polish the grid's best few valleys, not only its lowest point.
        losses = np.array([weights @ np.abs(shares - curve) for curve in self._curves])
        padded = np.pad(losses, 1, constant_values=np.inf)
        valleys = np.flatnonzero((losses <= padded[:-2]) & (losses <= padded[2:]))
        candidates = [MAX_DECISIVENESS, MIN_DECISIVENESS]
        for valley in valleys[np.argsort(losses[valleys], kind="stable")[:3]]:
            bounds = ALPHAS[max(valley - 1, 0)], ALPHAS[min(valley + 1, len(ALPHAS) - 1)]
            polished = scipy.optimize.minimize_scalar(
                loss, bounds=bounds, method="bounded", options={"xatol": 1e-6 * bounds[0]}
            )
            candidates += [float(polished.x), float(ALPHAS[valley])]
        return min(candidates, key=loss)

    def resampled(self, values: Floats, weights: Ints, system_counts: Ints) -> Floats:
        """Decisiveness of each resample, on a grid with steps of 4%."""
        result = np.empty(len(weights))
        for block in blocks(len(weights), max(values.shape[1] ** 2, len(values))):
            result[block] = self._on_the_grid(self._shares(values, weights[block]), system_counts[block])
        return result

    def _shares(self, values: Floats, weights: Ints) -> Floats:
        """Each resample's win rate in each pair."""
        systems = values.shape[1]
        wins = pair_sums(values, weights, np.greater).reshape(len(weights), -1)
        ahead = wins.take(self._first * systems + self._second, axis=1)
        decided = ahead + wins.take(self._second * systems + self._first, axis=1)
        return np.where(decided > 0, ahead / np.maximum(decided, 1), np.float32(0.5))

    def _on_the_grid(self, shares: Floats, system_counts: Ints) -> Floats:
        counts = system_counts.astype(np.float32)
        pair_weights = np.abs(shares - 0.5) * counts.take(self._first, axis=1) * counts.take(self._second, axis=1)
        coarse = self._best(shares, pair_weights, np.arange(0, len(ALPHAS), COARSE_STEP))
        best = coarse.copy()
        for centre in np.unique(coarse):
            rows = coarse == centre
            near = np.arange(max(centre - COARSE_STEP + 1, 0), min(centre + COARSE_STEP, len(ALPHAS)))
            best[rows] = self._best(shares[rows], pair_weights[rows], near)
        return np.where(pair_weights.any(axis=1), ALPHAS[best], np.nan)

    def _best(self, shares: Floats, weights: Floats, candidates: Ints) -> Ints:
        losses = np.empty((len(candidates), len(shares)), np.float32)
        for rows in blocks(len(shares), shares.shape[1], CACHE_CELLS):
            errors = np.empty_like(shares[rows])
            for position, candidate in enumerate(candidates):
                np.abs(np.subtract(shares[rows], self._curves[candidate], out=errors), out=errors)
                losses[position, rows] = np.vecdot(errors, weights[rows])
        # Equal losses go to the larger alpha, as for the point value.
        best: Ints = candidates[::-1][losses[::-1].argmin(axis=0)]
        return best


def system_biases(judged: Floats, expected: Floats) -> Floats:
    """How much more often each system wins than `expected`, averaged over its opponents."""
    return mean_of_defined(judged - expected, axis=1)


def bias_noise(values: Floats, judged: Floats, human: Floats) -> Floats:
    """The standard error that the sample of instructions leaves in each system's bias (delta method)."""
    noise = np.full(len(judged), np.nan)
    for system, opponents in enumerate(~np.isnan(judged + human)):
        if opponents.any():
            won = values[:, [system]] > values[:, opponents]
            decided = won | (values[:, [system]] < values[:, opponents])
            influence = ((won - judged[system, opponents] * decided) / decided.sum(axis=0)).mean(axis=1)
            noise[system] = np.sqrt(influence @ influence)
    return noise


def self_bias_p_value(biases: Floats, own: int) -> float:
    """One-sided prediction-interval t-test: could the own system's bias be one more draw among the others'?"""
    others = np.delete(biases, own)
    others = others[~np.isnan(others)]
    if len(others) < 3 or not others.std():
        return float("nan")
    statistic = (biases[own] - others.mean()) / (others.std(ddof=1) * np.sqrt(1 + 1 / len(others)))
    return float(scipy.special.stdtr(len(others) - 1, -statistic))
