"""The method written plainly, on SciPy and choix: the oracle for the tests and the baseline for bench/."""

import choix
import numpy as np
from scipy import stats
from scipy.sparse.csgraph import connected_components


def tallies(values):
    wins = (values[:, :, None] > values[:, None, :]).sum(axis=0)
    ties = (values[:, :, None] == values[:, None, :]).sum(axis=0)
    np.fill_diagonal(ties, 0)
    return wins, ties


def strengths(wins, ties, tolerance=1e-13):
    met = wins + wins.T + ties > 0
    if connected_components(met)[0] > 1:
        return np.full(len(wins), np.nan)
    found = choix.ilsr_pairwise_dense(wins + (ties + met) / 2, tol=tolerance, max_iter=100_000)
    return np.where(np.abs(found).max() < 1e-10, 0, found)


def system_scores(values, tolerance=1e-13):
    wins, ties = tallies(values)
    columns = [column[~np.isnan(column)] for column in values.T]
    comparisons = (wins + wins.T + ties).sum(axis=1)
    return {
        "mean": np.array([column.mean() if len(column) else np.nan for column in columns]),
        "median": np.array([np.median(column) if len(column) else np.nan for column in columns]),
        "win_rate": wins.sum(axis=1) / np.where(comparisons, comparisons, np.nan),
        "bradley_terry": strengths(wins, ties, tolerance),
    }


def levels(scores):
    """Dense ranks, with near ties merged."""
    order, found = np.argsort(scores), np.zeros(len(scores))
    gaps = np.diff(scores[order])
    found[order[1:]] = np.cumsum((gaps > 0) & (gaps >= 1e-9 * np.abs(np.nan_to_num(scores)).max()))
    return found


def tau(scores, gold, counts=None):
    """Copies of one system tie on both sides, which is how tau-b leaves their pair out."""
    drawn = np.arange(len(gold)) if counts is None else np.repeat(np.arange(len(gold)), counts)
    if len(drawn) < 2 or np.isnan(scores[drawn]).any():
        return np.nan
    return stats.kendalltau(levels(scores)[drawn], levels(gold)[drawn]).statistic


def beta_loss(judged, human, alpha, counts=None):
    weights = np.abs(judged - 0.5) * (1 if counts is None else np.outer(counts, counts))
    return np.nansum(weights * np.abs(judged - stats.beta.cdf(human, alpha, alpha)))


def shares(values):
    wins, _ = tallies(values)
    return wins / np.where(wins + wins.T, wins + wins.T, np.nan)
