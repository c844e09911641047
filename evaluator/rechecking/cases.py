"""The fixed sample of a recheck. A case is a response or a pair, since a board keeps no answer to a single call."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evaluator.benchmarks.benchmark import Benchmark, Call, Request
from evaluator.benchmarks.texts import short_hash
from evaluator.core.names import fold
from evaluator.core.realizations import SINGLE_RESPONSE
from evaluator.core.scores import Cause, Scores
from evaluator.pairs.data import PairsData
from evaluator.ranking.data import RankingData
from evaluator.ranking.responses import Responses
from evaluator.stats.arrays import Floats
from evaluator.stats.drift import Readings

CALLS = 100
# These say nothing of a judge. Running out of tokens does, since the limit is the same both times.
UNANSWERED = (Cause.ABSENT, Cause.BLANK, Cause.CALL_FAILED, Cause.EMPTY_REPLY, Cause.PROMPT_TOO_LONG)
Source = Benchmark | Responses
Position = tuple[int, ...]  # in a judge's scores: a pair's row, or a response's row and column


class Case(NamedTuple):
    position: Position
    calls: list[Call]

    def is_answered(self, scores: Scores) -> bool:
        return not np.isin(scores.causes[self.position], UNANSWERED).any()


def cases_of(source: Source, calls: Iterable[Call], earlier: Scores) -> Iterable[Case]:
    """Those that the judge answered, in an order that depends only on their names, and so never on a score."""
    found: defaultdict[Position, list[Call]] = defaultdict(list)
    if isinstance(source, PairsData):
        for call in calls:
            found[source.ids.find(call.item),].append(call)
    else:
        for position, call in _in_grid(source, calls, is_anchor=earlier.judge.realization == "anchor"):
            found[position].append(call)
    cases = sorted(
        itertools.starmap(Case, found.items()), key=lambda case: short_hash(repr(case.calls[0].cell).encode())
    )
    return (case for case in cases if case.is_answered(earlier))


def _in_grid(source: Source, calls: Iterable[Call], *, is_anchor: bool) -> Iterable[tuple[Position, Call]]:
    items: Iterable[str]
    systems: Iterable[str]
    if isinstance(source, RankingData):
        items, systems = source.stored_ids, source.gold.systems
    else:
        assert isinstance(source, Responses)
        items, systems = map(fold, source.texts.instructions), map(fold, source.systems)
    rows, columns = ({name: at for at, name in enumerate(names)} for names in (items, systems))
    for call in calls:
        slot = call.slot.rpartition("#")[0] if isinstance(source, Responses) else call.slot
        yield (rows[call.item], columns[slot.rpartition("|")[0] if is_anchor else slot]), call


def draw(candidates: Sequence[Iterable[Case]]) -> list[list[Case]]:
    """Takes a case from each benchmark in turn. No two cases share a call, whose one answer would count twice."""
    drawn: list[list[Case]] = [[] for _ in candidates]
    asked: set[Request] = set()
    for turn in itertools.zip_longest(*candidates):
        for own, case in zip(drawn, turn, strict=True):
            if case and asked.isdisjoint(requests := {call.request for call in case.calls}):
                if len(asked) + len(requests) > CALLS:
                    return drawn
                asked |= requests
                own.append(case)
    return drawn


def readings(source: Source, cases: Sequence[Case], scores: Scores) -> Readings:
    """A pair's score is the mean of its two, or for a judge that compares, its taste for the first position."""
    values = np.array([scores.values[case.position] for case in cases], float)
    if not isinstance(source, PairsData):
        return Readings(values, values)
    values = values.reshape(-1, 4)
    own = values[:, 2:] if scores.judge.realization in SINGLE_RESPONSE else values[:, :2]
    points = (values[:, 0] - values[:, 1]) * [source.right_side[case.position] for case in cases]
    return Readings(own.mean(axis=1), points * labels(source, cases))


def labels(source: Source, cases: Sequence[Case]) -> Floats:
    """People's label of each response, or else their rating of its system."""
    if isinstance(source, PairsData):  # as if the better response were A and B by turns, which a table's need not be
        return np.resize([1.0, -1.0], len(cases))
    if not isinstance(source, RankingData):
        return np.full(len(cases), np.nan)
    human = np.broadcast_to(source.gold.ratings, source.shape) if source.human_scores is None else source.human_scores
    return np.array([human[case.position] for case in cases], float)
