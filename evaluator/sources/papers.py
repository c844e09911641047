"""Matches a released judge to the row that its paper reports."""

import re
from collections.abc import Sequence

from evaluator.benchmarks.reported import judge_from_paper
from evaluator.benchmarks.track import Track
from evaluator.core.names import joined_version
from evaluator.core.results import Result
from evaluator.core.scores import Judge, Scores
from evaluator.reading.values import is_blank
from evaluator.sources.public import Release

_INCIDENTAL = {"instruct", "chat", "it", "hf", "reward", "rewardmodel", "model", "rm", "ft", "meta", "v"}


def read_judges_of_paper(release: Release, track: Track) -> list[Scores]:
    """A release's judges, under the names that the paper gives them."""
    reported = track.benchmark.reported()
    judges = release.read_as_score_files(track)
    return [as_in_the_paper(scores, release.model or scores.judge.name, reported) for scores in judges]


def reported_twin(judge: Judge, reported: Sequence[Result]) -> Result | None:
    """The paper's row for the same model and realization. Without a realization, the model's only row."""
    any_way = is_blank(judge.realization or "")
    rows = [row for row in reported if any_way or row.judge.realization == judge.realization]
    exact = [row for row in rows if row.judge.model_id == judge.model_id]
    fitting = exact or [row for row in rows if _is_same_model(row.judge.model_id, judge.model_id)]
    return fitting[0] if len(fitting) == 1 else None


def _is_same_model(first: str, second: str) -> bool:
    """One id may add a date or an incidental word."""
    (words, numbers), (other_words, other_numbers) = _parts(first), _parts(second)
    dates = {found[0] for model in (first, second) if (found := re.search(r"-2\d{3}[\d-]*$", model))}
    return numbers == other_numbers and words ^ other_words <= _INCIDENTAL and len(dates) < 2


def _parts(model_id: str) -> tuple[set[str], list[str]]:
    undated = re.sub(r"-(\d{4}-\d\d-\d\d|\d{8}|2\d{3})$", "", joined_version(model_id))
    return set(re.findall(r"[a-z]+", undated)), re.findall(r"\d+", undated)


def as_in_the_paper(scores: Scores, model: str, reported: Sequence[Result]) -> Scores:
    judge = judge_from_paper(model, scores.judge.realization, model)
    if twin := reported_twin(judge, reported):
        judge = twin.judge
    return Scores(judge.model_copy(update={"notes": scores.judge.notes}), scores.values, scores.causes)
