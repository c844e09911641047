"""Agreement on single responses: between a judge and people, between two judges, and among raters.

Scores are instructions x systems. Each row of `weights` says how often every instruction counts, as in `aggregation`.
"""

import numpy as np
import pandas as pd

from evaluator.stats.aggregation import weighted_sums
from evaluator.stats.arrays import Floats, Ints, blocks, mean_of_defined, ratio
from evaluator.stats.resampling import SEED

SKETCH_CELLS = 512
HUMAN_TIE = 1e-9


def krippendorff_alpha(units: Ints, ratings: Floats) -> float:
    """Alpha on an interval scale. `units` says which response each rating is of.

    It is NaN if no response has two ratings, or all those ratings are equal.
    """
    _, unit_of, counts = np.unique(units, return_inverse=True, return_counts=True)
    paired = counts[unit_of] > 1
    values, unit_of = ratings[paired], unit_of[paired]
    if not values.size or np.ptp(values) == 0:
        return float("nan")
    sizes = counts[unit_of]
    means = np.bincount(unit_of, values)[unit_of] / sizes
    within = np.mean((values - means) ** 2 * sizes / (sizes - 1))
    return float(1 - within / np.var(values, ddof=1))


def spearman(first: Floats, second: Floats) -> float:
    """Over the cells that both score."""
    both = ~np.isnan(first + second)
    ranks = pd.DataFrame({"first": first[both], "second": second[both]}).rank().to_numpy().T
    return float(correlations(ranks[0], ranks[1:])[0])


def pearson(first: Floats, second: Floats) -> float:
    """Over the cells that both score."""
    return float(correlations(first.ravel(), second.reshape(1, -1))[0])


def share_within_systems(scores: Floats) -> float:
    """The share of the scores' variance that lies within systems. NaN if they are all equal."""
    scored = scores[~np.isnan(scores)]
    if not scored.size or np.ptp(scored) == 0:
        return float("nan")
    return float(np.nansum((scores - mean_of_defined(scores, axis=0)) ** 2) / (scored.size * scored.var()))


def sketch(values: Floats) -> Floats:
    """The ranks of a fixed sample of cells: enough to find likely copies without fetching every judge's scores."""
    sample = np.random.RandomState(SEED).permutation(values.size)[:SKETCH_CELLS]
    return pd.Series(values.ravel()[sample]).rank().to_numpy(np.float32)


def correlations(vector: Floats, rows: Floats) -> Floats:
    """Pearson's correlation of a vector with each row, over the entries that both have."""
    both = ~np.isnan(vector + rows)
    mine, theirs = (np.where(both, each, np.nan) for each in (vector, rows))
    mine, theirs = (np.nan_to_num(each - mean_of_defined(each, axis=1)[:, None]) for each in (mine, theirs))
    return ratio((mine * theirs).sum(axis=1), np.sqrt((mine**2).sum(axis=1) * (theirs**2).sum(axis=1)))


def pair_accuracies(judge: Floats, human: Floats, weights: Ints) -> Floats:
    """Of the pairs of responses to one instruction that people tell apart, the share that the judge orders alike."""
    points, pairs = weighted_sums(pair_totals(judge, human), weights).T
    return ratio(points, pairs)


def pair_totals(judge: Floats, human: Floats) -> Floats:
    """For each instruction: the judge's points, and the pairs that it scored and people tell apart."""
    human = np.where(np.isnan(judge), np.nan, human)
    totals = np.empty((len(judge), 2))
    for rows in blocks(len(judge), 8 * judge.shape[1] ** 2):
        preferred = _gaps(human[rows]) >= HUMAN_TIE
        judged = _gaps(judge[rows])
        right = (preferred & (judged > 0)).sum(axis=(1, 2))
        tied = (preferred & (judged == 0)).sum(axis=(1, 2))
        totals[rows] = np.column_stack([right + tied / 2, preferred.sum(axis=(1, 2))])
    return totals


def spearmans(judge: Floats, human: Floats, weights: Ints) -> Floats:
    """Spearman's correlation over the responses that both scored. Resamples keep the whole sample's ranks."""
    x, y = (np.nan_to_num(each) for each in centred_ranks(judge, human))
    both = ~np.isnan(judge + human)
    totals = np.column_stack([each.sum(axis=1) for each in (both, x, y, x * x, y * y, x * y)])
    count, sum_x, sum_y, sum_xx, sum_yy, sum_xy = weighted_sums(totals, weights).T
    covariance = count * sum_xy - sum_x * sum_y
    variances = (count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2)
    return ratio(covariance, np.sqrt(np.maximum(variances, 0)))


def centred_ranks(judge: Floats, human: Floats) -> tuple[Floats, Floats]:
    """Each side's ranks among the responses that both scored, around zero. Other responses get NaN."""
    both = ~np.isnan(judge + human)
    ranks = np.full((2, *judge.shape), np.nan)
    for side, scores in enumerate((judge[both], _tie_levels(human[both]))):
        ranks[side, both] = pd.Series(scores).rank().to_numpy() - (both.sum() + 1) / 2
    return ranks[0], ranks[1]


def worst_disagreements(judge: Floats, human: Floats, count: int) -> list[tuple[int, int, int]]:
    """Instruction, people's choice and the judge's, where the two are furthest apart: one for each instruction."""
    judge_ranks, human_ranks = centred_ranks(judge, human)
    systems = judge.shape[1]
    worst, severities = np.zeros(len(judge), int), np.zeros(len(judge))
    for rows in blocks(len(judge), 8 * systems**2):
        # fmax also turns the gaps of unscored responses into 0.
        severity = np.fmax(_gaps(human_ranks[rows]), 0) * np.fmax(-_gaps(judge_ranks[rows]), 0)
        severity = severity.reshape(len(severity), -1)
        worst[rows], severities[rows] = severity.argmax(axis=1), severity.max(axis=1)
    chosen = np.argsort(-severities, kind="stable")[:count].tolist()
    return [(row, *divmod(int(worst[row]), systems)) for row in chosen if severities[row] > 0]


def _gaps(scores: Floats) -> Floats:
    """[i, a, b] is a's score minus b's on instruction i."""
    gaps: Floats = scores[:, :, None] - scores[:, None, :]
    return gaps


def _tie_levels(scores: Floats) -> Ints:
    distinct, positions = np.unique(scores, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=-np.inf) >= HUMAN_TIE, dtype=np.int64)[positions]
