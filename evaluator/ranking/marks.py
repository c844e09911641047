"""Marks a judge's passes and fails against people's labels."""

import numpy as np

from evaluator.core.marks import FALSE_FAIL, FALSE_PASS, TRUE_FAIL, TRUE_PASS, Marks
from evaluator.core.scores import Scores
from evaluator.ranking.agreement import verdicts_of
from evaluator.ranking.data import RankingData
from evaluator.stats.agreement import centred_ranks
from evaluator.stats.arrays import Floats


def marks_of(benchmark: RankingData, scores: Scores) -> Marks | None:
    human = benchmark.human_scores
    return None if human is None else marks_against(human, scores, pass_fail=benchmark.manifest.pass_fail)


def marks_against(human: Floats, scores: Scores, *, pass_fail: bool) -> Marks | None:
    """None unless its scores take two values. Graded labels count as a pass in their upper half."""
    if (verdicts := verdicts_of(scores)) is None:
        return None
    side = np.round(human - 0.5, 9) if pass_fail else centred_ranks(human, human)[1]
    passed, failed = verdicts == 1, verdicts == 0
    return Marks.of(
        {
            TRUE_PASS: passed & (side > 0),
            TRUE_FAIL: failed & (side < 0),
            FALSE_PASS: passed & (side < 0),
            FALSE_FAIL: failed & (side > 0),
        }
    )
