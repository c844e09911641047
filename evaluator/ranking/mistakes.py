"""The single responses that a judge gets wrong, and those that a new version of it mended and broke."""

import numpy as np
from pydantic import BaseModel

from evaluator.core.diagnostics import Mistake
from evaluator.core.scores import Scores
from evaluator.ranking.agreement import verdicts_of
from evaluator.ranking.data import RankingData
from evaluator.stats.agreement import centred_ranks
from evaluator.stats.arrays import Bools, Floats
from evaluator.stats.pass_fail import majority

MAX_MISTAKES = 10
FAR = 0.25  # a share of all responses, between a response's place in the judge's order and in people's
BY_VERDICT = "A response is mended if only the new version gives people's verdict, and broken if only the earlier does."
BY_CUT = f"{BY_VERDICT} Graded scores count as failing as many responses as people did, the lowest ones."
BY_PLACE = (
    "A response is mended if its place among all responses came closer to people's by a quarter of them, "
    "and broken if it moved as far away."
)


class ChangedResponse(BaseModel, frozen=True):
    instruction_id: str
    system: str
    human: float
    earlier_score: float
    score: float
    earlier_reason: str | None
    reason: str | None


class Revision(BaseModel, frozen=True):
    """What a new version of a judge changed, among the responses that both versions and people scored."""

    judge: str
    earlier: str
    rule: str
    compared: int
    mended: list[ChangedResponse]
    broken: list[ChangedResponse]


def worst_mistakes(benchmark: RankingData, scores: Scores) -> list[Mistake] | None:
    """The responses that the judge and people place furthest apart, where that says more than pairs of them do."""
    human = benchmark.human_scores
    if human is None or (benchmark.ranks_systems and not benchmark.manifest.pass_fail):
        return None
    errors = response_errors(benchmark, scores, human, ~np.isnan(scores.values + human))
    judge_ranks, human_ranks = centred_ranks(scores.values, human)
    gaps, too_high = np.abs(judge_ranks - human_ranks), judge_ranks > human_ranks
    if benchmark.manifest.pass_fail:
        # The raters' unanimity comes first, and then how far the score lies on the wrong side.
        gaps = np.abs(human - 0.5) * human.size**2 - np.sign(human - 0.5) * judge_ranks
        too_high = human < 0.5
    # Taking each direction in turn keeps a few false passes from being lost among many false fails.
    highs, lows = (_worst_first(gaps, (errors >= FAR) & side) for side in (too_high, ~too_high))
    turns = sorted([*enumerate(highs), *enumerate(lows)], key=lambda turn: turn[0])
    return [
        Mistake(
            instruction_id=benchmark.instructions.names[cell[0]],
            system=benchmark.gold.systems[cell[1]],
            human=human[cell],
            judge=scores.values[cell],
            too_high=bool(too_high[cell]),
        )
        for _, cell in turns[:MAX_MISTAKES]
    ]


def revision(benchmark: RankingData, scores: Scores, earlier: Scores) -> Revision | None:
    """None unless people scored single responses."""
    if (human := benchmark.human_scores) is None:
        return None
    shared = ~np.isnan(scores.values + earlier.values + human)
    gains = response_errors(benchmark, earlier, human, shared) - response_errors(benchmark, scores, human, shared)

    def changed(by: Floats) -> list[ChangedResponse]:
        return [
            ChangedResponse(
                instruction_id=benchmark.instructions.names[cell[0]],
                system=benchmark.gold.systems[cell[1]],
                human=human[cell],
                earlier_score=earlier.values[cell],
                score=scores.values[cell],
                earlier_reason=None if earlier.reasons is None else earlier.reasons[cell],
                reason=None if scores.reasons is None else scores.reasons[cell],
            )
            for cell in _worst_first(by, by >= FAR)
        ]

    rule = BY_PLACE
    if benchmark.manifest.pass_fail:
        rule = BY_CUT if any(verdicts_of(each) is None for each in (scores, earlier)) else BY_VERDICT
    return Revision(
        judge=scores.judge.label,
        earlier=earlier.judge.label,
        rule=rule,
        compared=int((~np.isnan(gains)).sum()),
        mended=changed(gains),
        broken=changed(-gains),
    )


def reasons_of(benchmark: RankingData, scores: Scores) -> dict[tuple[str, str], str]:
    """By instruction and system."""
    if scores.reasons is None:
        return {}
    instructions, systems = benchmark.instructions.names, benchmark.gold.systems
    return {
        (instructions[row], systems[column]): reason
        for (row, column), reason in np.ndenumerate(scores.reasons)
        if reason
    }


def verdicts_at_cut(values: Floats, labels: Floats) -> Floats:
    """Graded scores as verdicts that fail as many of the labelled responses as people did, as far as ties allow."""
    ranks, _ = centred_ranks(values, labels)
    both = ~np.isnan(ranks)
    return np.where(both, ranks + both.sum() / 2 > (labels[both] == 0).sum(), np.nan)


def response_errors(benchmark: RankingData, scores: Scores, human: Floats, among: Bools) -> Floats:
    """How wrong the judge is on each response, from 0 to 1. Others than those `among` get NaN."""
    labels = np.where(among, majority(human) if benchmark.manifest.pass_fail else human, np.nan)
    if not benchmark.manifest.pass_fail:
        judge_ranks, human_ranks = centred_ranks(scores.values, labels)
        return np.abs(judge_ranks - human_ranks) / max(int((~np.isnan(labels)).sum()), 1)
    if (verdicts := verdicts_of(scores)) is None:
        verdicts = verdicts_at_cut(scores.values, labels)
    errors: Floats = np.abs(verdicts - labels)
    return errors


def _worst_first(severity: Floats, chosen: Bools) -> list[tuple[int, int]]:
    cells = np.argwhere(chosen)[np.argsort(-severity[chosen], kind="stable")]
    return [(row, column) for row, column in cells.tolist()]
