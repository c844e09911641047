"""Analyses across judges that need their system strengths and biases."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evaluator.core.comparisons import (
    JudgeLikeness,
    Split,
    SplitCase,
)
from evaluator.core.results import Result
from evaluator.ranking.gold import Gold
from evaluator.ranking.orders import UNITS, system_scores
from evaluator.stats import kendall
from evaluator.stats.arrays import rounded

MAX_JUDGES = 60
MAX_PAIRS = 15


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
        judges=[result.judge.label for result in ranked],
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
