"""The pairs that a judge gets wrong, with their texts and its reasons."""

from typing import NamedTuple

import numpy as np

from evaluator.core.scores import Scores
from evaluator.pairs.data import Pair, PairsData
from evaluator.pairs.measure import missing_pairs

MAX_QUOTED = 10


class WrongPair(NamedTuple):
    pair_id: str
    pair: Pair
    verdict: str
    reasons: list[tuple[str, str | None]]  # each under a title


class WrongPairs(NamedTuple):
    total: int
    worst: list[WrongPair]


def wrong_pairs(benchmark: PairsData, scores: Scores) -> WrongPairs:
    """Of the pairs that it judged, those wrong in both orders come first, and among them the widest gaps in score."""
    side = benchmark.right_side
    points = (np.nan_to_num(scores.values[:, :2]) * [1, -1]).sum(axis=1) * side
    gaps = np.nan_to_num(scores.values[:, 2] - scores.values[:, 3]) * side
    wrong = np.flatnonzero((points <= 0) & ~missing_pairs(scores))
    worst = wrong[np.lexsort((gaps[wrong], points[wrong]))][:MAX_QUOTED].tolist()
    return WrongPairs(
        len(wrong),
        [
            WrongPair(benchmark.items[at], benchmark.pairs[at], verdict_in_words(scores, at), _reasons(scores, at))
            for at in worst
        ],
    )


def verdict_in_words(scores: Scores, at: int) -> str:
    first, second, score_a, score_b = scores.values[at].tolist()
    if not np.isnan(score_a + score_b):
        return f"The judge gave A {score_a:.3g} and B {score_b:.3g}."
    picks = {1: "picked A", -1: "picked B", 0: "called a tie"}
    one, other = (picks.get(verdict, "gave no verdict") for verdict in (first, -second))
    if one == other:
        return f"The judge {one} in both orders."
    return f"The judge {one} with A shown first, and {other} with B shown first."


def _reasons(scores: Scores, at: int) -> list[tuple[str, str | None]]:
    if scores.reasons is None:
        return []
    first, second = scores.reasons[at]
    if np.isnan(scores.values[at, 2:]).all():
        return [("Its reason with A shown first", first), ("Its reason with B shown first, and called A", second)]
    return [("Its reason for A", first), ("Its reason for B", second)] if second else [("Its reason", first)]
