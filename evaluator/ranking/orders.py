"""How a judge orders the systems under one aggregation, against people's order."""

from collections.abc import Sequence

import numpy as np

from evaluator.core.diagnostics import CloseCalls, Diagnostics, GapBand, SystemRanks
from evaluator.core.results import Result
from evaluator.ranking.figures import TAU_METRICS
from evaluator.ranking.gold import Gold
from evaluator.stats import kendall
from evaluator.stats.arrays import Floats
from evaluator.stats.resampling import competition_ranks

TRUSTED = 0.95
RATING_POINTS = "rating points"
UNITS = {"ratings": RATING_POINTS, "battles": RATING_POINTS, "scores": "points of people's score", "order": "places"}


def nearest_tau(results: Sequence[Result], metric: str) -> str:
    """`metric`, if all these results keep system scores for it, and otherwise the default tau."""
    kept = all(metric.removeprefix("tau.") in result.system_scores for result in results)
    return metric if metric in TAU_METRICS and kept else TAU_METRICS[0]


def system_scores(results: Sequence[Result], tau: str) -> Floats:
    """A row for each judge, under the aggregation of `tau`."""
    if tau == TAU_METRICS[0]:  # results from earlier releases keep only these
        return np.array([result.profile["strength"] for result in results], float)
    return np.array([result.system_scores[tau.removeprefix("tau.")] for result in results], float)


def diagnostics_under(gold: Gold, result: Result, tau: str) -> Diagnostics:
    """The stored diagnostics, with those that depend on the systems' order made again for `tau`."""
    stored = result.diagnostics
    if tau == TAU_METRICS[0]:
        # The stored unit does not tell scores from places.
        calls = stored.close_calls and stored.close_calls.model_copy(update={"unit": UNITS[gold.kind]})
        return stored.model_copy(update={"close_calls": calls})
    if not stored.systems or result.value(tau) is None:
        return stored.model_copy(update={"ranking": None, "close_calls": None})
    scores = system_scores([result], tau)[0]
    present = ~np.isnan(scores)
    scores, ratings = scores[present], gold.ratings[present]
    return stored.model_copy(
        update={"ranking": ranks(scores, ratings), "close_calls": close_calls(scores, ratings, UNITS[gold.kind])}
    )


def ranks(scores: Floats, ratings: Floats) -> SystemRanks:
    judge, human = (competition_ranks(kendall.tie_levels(each).astype(float)) for each in (scores, ratings))
    furthest = np.argsort(-np.abs(judge - human), kind="stable")[:5]
    return SystemRanks(
        judge=judge.tolist(),
        human=human.tolist(),
        misplaced=[int(at) for at in furthest if judge[at] != human[at]],
    )


def close_calls(scores: Floats, ratings: Floats, unit: str) -> CloseCalls:
    first, second = np.nonzero(kendall.pair_signs(ratings) > 0)
    gaps = ratings[first] - ratings[second]
    right = kendall.pair_signs(scores)[first, second] > 0
    edges = (
        np.array([0.0, 10, 25, 50, 75, 100, 150])
        if unit == RATING_POINTS
        else np.unique([0, *np.quantile(gaps, [0.2, 0.4, 0.6, 0.8])])
    )
    band = np.searchsorted(edges, gaps, side="right") - 1
    uppers = [*edges[1:].tolist(), None]
    bands = [
        GapBand(
            low=float(edges[at]),
            high=uppers[at],
            pairs=int((band == at).sum()),
            right=float(right[band == at].mean()),
        )
        for at in np.unique(band).tolist()
    ]
    trusted = None
    for each in reversed(bands):
        if each.right < TRUSTED:
            break
        trusted = each.low
    # Under twenty pairs, no share can stand for 95%.
    enough = trusted is not None and (gaps >= trusted).sum() >= 20
    return CloseCalls(
        bands=bands,
        trusted_gap=trusted if enough else None,
        unit=unit,
    )
