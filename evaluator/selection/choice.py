"""Which candidate wins, which is the cheapest that is not clearly worse, and whether the winner is good enough."""

import math
from collections.abc import Sequence
from typing import Literal

from evaluator.analysis.leaders import CHANCE, Floor, rivals
from evaluator.core.results import Estimate, Result

GOOD_ENOUGH = 0.4  # of the way from chance to full agreement, where Landis and Koch's "moderate" begins
Verdict = Literal["good", "too_few_labels", "not_good_enough"]


def best_first(values: Sequence[float], costs: Sequence[float | None]) -> list[int]:
    """Positions. Among equal figures the cheaper comes first, and then the earlier."""

    def order(at: int) -> tuple[float, float]:
        return -round(values[at], 9), math.inf if (cost := costs[at]) is None else cost

    return sorted(range(len(values)), key=order)


def clearly_behind(ranked: Sequence[Result], metric: str) -> set[str]:
    """The ids of those that the first one beats, by the rule of a board's rank ranges."""
    return {each.id for each in rivals(ranked[:1], ranked[1:], metric, len(ranked)).beaten}


def cheapest(ranked: Sequence[Result], costs: Sequence[float | None], metric: str) -> int | None:
    """Its position, unless no price is known. On few labels even a coin is not clearly behind, so it must beat one."""
    behind, clearances = clearly_behind(ranked, metric), Floor.of(metric, None).clearances(ranked)
    priced = [
        (cost, at)
        for at, (each, cost) in enumerate(zip(ranked, costs, strict=True))
        if cost is not None and (at == 0 or (each.id not in behind and clearances[each.id] == "beats"))
    ]
    return min(priced)[1] if priced else None


def chance(metric: str) -> float:
    return CHANCE.get(metric, 0.0)


def bar(metric: str) -> float:
    """The figure that is good enough."""
    return chance(metric) + GOOD_ENOUGH * (1 - chance(metric))


def verdict(metric: str, held_out: Estimate, choosing: Estimate) -> Verdict:
    """The choosing part flatters the winner, so it can only count against it."""
    if held_out.low is not None and held_out.low >= bar(metric):
        return "good"
    highs = [figure.high for figure in (held_out, choosing) if figure.high is not None]
    return "not_good_enough" if held_out.value < bar(metric) and min(highs) < bar(metric) else "too_few_labels"
