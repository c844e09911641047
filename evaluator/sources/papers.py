"""Matches a released judge to the row that its paper reports."""

import re
from collections.abc import Sequence

from evaluator.benchmarks.reported import judge_from_paper
from evaluator.benchmarks.track import Track
from evaluator.core.results import Result
from evaluator.core.scores import Judge, Scores
from evaluator.sources.public import Release

_INCIDENTAL = {"instruct", "chat", "it", "hf", "reward", "rewardmodel", "model", "rm", "ft", "meta", "v"}


def read_judges_of_paper(release: Release, track: Track) -> list[Scores]:
    """A release's judges, under the names that the paper gives them."""
    reported = track.benchmark.reported()
    judges = release.read_as_score_files(track)
    return [_as_in_the_paper(scores, release.model or scores.judge.name, reported) for scores in judges]


def reported_twin(judge: Judge, reported: Sequence[Result]) -> Result | None:
    """The paper's row for the same model and realization. One name may add a date or an incidental word."""

    def parts(model_id: str) -> tuple[set[str], list[str]]:
        undated = re.sub(r"-(\d{4}-\d\d-\d\d|\d{8}|2\d{3})$", "", model_id)
        return set(re.findall(r"[a-z]+", undated)), re.findall(r"\d+", undated)

    same_way = [row for row in reported if row.judge.realization == judge.realization]
    words, numbers = parts(judge.model_id)
    close = []
    for row in same_way:
        if row.judge.model_id == judge.model_id:
            return row
        their_words, their_numbers = parts(row.judge.model_id)
        dates = {found[0] for each in (row.judge, judge) if (found := re.search(r"-2\d{3}[\d-]*$", each.model_id))}
        if numbers == their_numbers and words ^ their_words <= _INCIDENTAL and len(dates) < 2:
            close.append(row)
    return close[0] if len(close) == 1 else None


def _as_in_the_paper(scores: Scores, model: str, reported: Sequence[Result]) -> Scores:
    judge = judge_from_paper(model, scores.judge.realization, model)
    if twin := reported_twin(judge, reported):
        judge = twin.judge
    return Scores(judge.model_copy(update={"notes": scores.judge.notes}), scores.values, scores.causes)
