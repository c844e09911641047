"""Kendall's tau-b (Kendall 1945), for many rankings at once."""

import numpy as np

from evaluator.stats.arrays import Floats, Ints, ratio

TIE_TOLERANCE = 1e-9


def tie_levels(scores: Floats) -> Ints:
    """Dense ranks along the last axis; neighbours closer than the tolerance share one."""
    scores = np.nan_to_num(scores, nan=0.0)
    order = np.argsort(scores, axis=-1)
    ordered = np.take_along_axis(scores, order, axis=-1)
    gaps = np.diff(ordered, axis=-1, prepend=ordered[..., :1])
    apart = (gaps > 0) & (gaps >= TIE_TOLERANCE * np.abs(ordered).max(axis=-1, keepdims=True))
    levels = np.empty(scores.shape, np.int32)
    np.put_along_axis(levels, order, np.cumsum(apart, axis=-1), axis=-1)
    return levels


def with_exact_ties(scores: Floats) -> Floats:
    """The scores with those that tie here made equal, so that any other program finds the same tau."""
    _, firsts, levels = np.unique(tie_levels(scores), return_index=True, return_inverse=True)
    return np.array([float(f"{score:.12g}") for score in scores[firsts]])[levels]


def pair_signs(scores: Floats) -> Ints:
    """[a, b] is 1 where a is above b, -1 below, 0 tied."""
    levels = tie_levels(scores)
    signs: Ints = np.sign(levels[:, None] - levels)
    return signs


def taus(scores: Floats, gold: Floats, counts: Ints | None = None) -> Floats:
    """Tau-b of each row of `scores` with `gold`, a pair weighing the product of its systems' `counts`."""
    weights = np.ascontiguousarray((np.ones(scores.shape) if counts is None else counts).T, np.float32)
    levels = np.ascontiguousarray(tie_levels(scores).T, np.float32)
    gold_signs = pair_signs(gold).astype(np.float32)
    concordance, untied, gold_untied = np.zeros((3, len(scores)))
    for system in range(len(gold) - 1):
        later = slice(system + 1, None)
        signs = np.clip(levels[system] - levels[later], -1, 1) * weights[later]
        concordance += weights[system] * (gold_signs[system, later] @ signs)
        untied += weights[system] * np.abs(signs).sum(axis=0)
        gold_untied += weights[system] * (np.abs(gold_signs[system, later]) @ weights[later])
    result = ratio(concordance, np.sqrt(untied * gold_untied))
    result[(np.isnan(scores) & (weights.T > 0)).any(axis=1)] = np.nan
    return result


def tau(scores: Floats, gold: Floats) -> float:
    return float(taus(scores[None], gold)[0])


def tau_ceiling(gold: Floats, low: Floats, high: Floats, seed: int) -> float:
    """The mean tau between the gold and itself redrawn within its 95% intervals."""
    redrawn = np.random.RandomState(seed).normal(gold, (high - low) / 3.92, size=(1000, len(gold)))
    return float(taus(redrawn, gold).mean())
