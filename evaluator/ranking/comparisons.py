"""Compares how judges order the systems, with people's order and with each other's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evaluator.core.comparisons import (
    JudgeLikeness,
    Split,
    SplitCase,
)
from evaluator.core.diagnostics import CloseCalls, Diagnostics, GapBand, SystemRanks
from evaluator.core.results import Result
from evaluator.ranking.figures import TAU_METRICS
from evaluator.ranking.gold import Gold
from evaluator.stats import kendall
from evaluator.stats.arrays import Floats, rounded
from evaluator.stats.resampling import competition_ranks

TRUSTED = 0.95
RATING_POINTS = "rating points"
UNITS = {"ratings": RATING_POINTS, "battles": RATING_POINTS, "scores": "points of people's score", "order": "places"}
MAX_JUDGES = 60
MAX_PAIRS = 15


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


def between_judges(gold: Gold, results: Sequence[Result], tau: str) -> JudgeLikeness | None:
    """Bias by judge and system, and how alike judges are, for the first of the ranked judges."""
    ranked = [result for result in results if result.reason is None][:MAX_JUDGES]
    if not ranked:
        return None
    order = np.argsort(-gold.ratings, kind="stable")
    strengths = system_scores(ranked, tau)
    biases = np.array([row.profile["bias"] for row in ranked], float)
    has_bias = not np.isnan(biases).all()
    bias_correlation = pd.DataFrame(biases.T).corr(min_periods=3).to_numpy()
    return JudgeLikeness(
        judges=[result.display_label for result in ranked],
        systems=[gold.systems[at] for at in order],
        bias=[rounded(row[order], 3) for row in biases] if has_bias else None,
        bias_correlation=[rounded(row, 3) for row in bias_correlation] if has_bias else None,
        ranking_correlation=[rounded(kendall.taus(strengths, row), 3) for row in strengths],
    )


def disagreements(gold: Gold, first: Result, second: Result, tau: str) -> Split:
    """The pairs of systems that one judge orders as people do and the other does not, widest human gap first."""
    strengths = system_scores([first, second], tau)
    shared = np.flatnonzero(~np.isnan(strengths).any(axis=0))
    if len(shared) < 2:
        return Split()
    ratings = gold.ratings[shared]
    better, worse = np.nonzero(kendall.pair_signs(ratings) > 0)
    first_right, second_right = (kendall.pair_signs(row[shared])[better, worse] > 0 for row in strengths)
    gaps = ratings[better] - ratings[worse]
    split = np.flatnonzero(first_right != second_right)
    cases = [
        SplitCase(
            case=f"{gold.systems[shared[better[at]]]} above {gold.systems[shared[worse[at]]]}",
            detail=f"{gaps[at]:.3g} {UNITS[gold.kind]}",
            first_right=bool(first_right[at]),
        )
        for at in split[np.argsort(-gaps[split], kind="stable")][:MAX_PAIRS]
    ]
    return Split(
        first_right=int(first_right[split].sum()),
        second_right=int(second_right[split].sum()),
        of=len(gaps),
        cases=cases,
    )
