"""Measures scores: a submission's, a file's under review, a baseline's, a panel's, or published ones again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, Literal

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.comparisons import Panel
from evaluator.core.errors import InputError
from evaluator.core.results import BASELINE, Result
from evaluator.core.scores import Scores
from evaluator.ranking.benchmark import for_panels
from evaluator.rows import Origin
from evaluator.stats.agreement import sketch
from submissions.dataset.entries import Entry
from submissions.dataset.privacy import public_entry, public_scores
from submissions.dataset.storage import Storage
from submissions.dataset.store import Dataset
from submissions.intake.access import Actor
from submissions.intake.details import with_details
from submissions.intake.prepare import Proposal
from submissions.state.errors import DamagedError
from submissions.state.home import Home
from submissions.state.submission import Part, Submission
from submissions.worker import screening

EXAMPLE = "The example file: listed to show that submitting works, without a rank."


def measured(benchmark: Benchmark, scores: Scores, origin: Origin, *, diagnose: bool = True, **facts: Any) -> Entry:
    """Measures one judge's scores, and makes its row. `facts` are further fields of the row."""
    if origin == "baseline":
        facts["reason"] = BASELINE
    elif facts.get("example"):
        facts["reason"] = EXAMPLE
    measure = partial(benchmark.measure, scores, imported=origin == "imported")
    result = measure() if diagnose else measure(diagnose=False)
    return public_entry(benchmark, Entry.of(result, benchmark.name, origin, sketch=sketch(scores.values), **facts))


def facts_of(submission: Submission, benchmark: str) -> dict[str, Any]:
    """What a submission's rows on one benchmark say of it."""
    return {
        "submission": submission.id,
        "revision": (submission.part(benchmark) or submission).revision,
        "submitter": submission.owner,
        "retired": submission.retired,
        "listed_year": submission.listed_year,
        "date": datetime.fromtimestamp(submission.accepted[-1], UTC).date().isoformat(),
        **submission.details.model_dump(include={"link", "licence", "note"}),
    }


def measure_submitted(benchmark: Benchmark, submission: Submission, scores: Scores, *, diagnose: bool = True) -> Entry:
    example = submission.origin == "uploaded" and scores.digest == benchmark.files.example().digest
    return measured(
        benchmark, scores, submission.origin, diagnose=diagnose, example=example, **facts_of(submission, benchmark.name)
    )


def measure_packed(
    benchmark: Benchmark, submission: Submission, packed: bytes, *, diagnose: bool = True
) -> list[tuple[Entry, Scores]]:
    """Each judge of a submission's stored scores, with its row. On a served board, this runs in a worker process."""
    judges = [
        public_scores(benchmark, with_details(submission, benchmark.name, each))
        for each in benchmark.files.unpack(packed)
    ]
    return [(measure_submitted(benchmark, submission, scores, diagnose=diagnose), scores) for scores in judges]


def doubts_about(
    home: Home, part: Part, entry: Entry, scores: Scores, others: Sequence[Entry], scores_of: Callable[[Entry], Scores]
) -> list[str]:
    """Why screening holds a row. Scores that the submission has already had released or published are not doubted."""
    if part.passed or entry.origin == "imported":
        return []
    doubts = screening.doubts(home.benchmarks[entry.benchmark], entry, scores, others, scores_of, home)
    return [] if doubts and is_unchanged(entry, scores, others, scores_of) else doubts


def is_unchanged(entry: Entry, scores: Scores, others: Sequence[Entry], scores_of: Callable[[Entry], Scores]) -> bool:
    """Whether one of the benchmark's rows is the same submission's, with these scores."""
    own = (row for row in others if (row.submission, row.origin) == (entry.submission, entry.origin))
    with suppress(DamagedError, InputError):
        return any(scores_of(row).digest == scores.digest for row in own)
    return False


def measure_again(benchmark: Benchmark, entry: Entry, scores_of: Callable[[Entry], Scores]) -> Entry:
    """A published row, measured from its published scores with today's benchmark and method."""
    facts = {name: value for name, value in entry.provenance.items() if name not in ("benchmark", "origin")}
    try:
        return measured(benchmark, scores_of(entry), entry.origin, **facts)
    except InputError as error:  # its scores stay published, and may fit a later benchmark again
        reason = f"Its scores no longer fit the benchmark. {error.problems[0]}"
        unfit = Result(
            judge=entry.judge,
            signature=benchmark.signature(entry.judge),
            reason=reason,
            figures=dict.fromkeys(benchmark.figures),
        )
        return Entry.of(unfit, benchmark.name, entry.origin, **facts)


def reported_entries(benchmark: Benchmark) -> list[Entry]:
    return [Entry.of(result, benchmark.name, "reported") for result in benchmark.reported()]


def shipped_entries(benchmark: Benchmark) -> list[Entry]:
    return [
        Entry.of(result, benchmark.name, "baseline" if result.reason == BASELINE else "imported", shipped=True)
        for result in benchmark.shipped()
    ]


def placeholder_entries(benchmark: Benchmark) -> list[Entry]:
    """The rows that need no download. Each gives way to the same judge once its scores are published."""
    return reported_entries(benchmark) + shipped_entries(benchmark)


@dataclass(frozen=True)
class _Member:
    """A row, as a key that changes when its scores do."""

    version: tuple[object, ...]
    entry: Entry = field(compare=False)


class PanelMeasurer:
    def __init__(self, home: Home, dataset: Dataset) -> None:
        self._home = home
        self._packed = lru_cache(maxsize=64)(lambda member: dataset.packed_scores(member.entry))
        self._panel = lru_cache(maxsize=512)(self._measure)

    def combine(self, entries: Sequence[Entry], metric: str) -> Panel:
        members = (_Member((entry.id, entry.submission, entry.revision, entry.signature), entry) for entry in entries)
        return self._panel(tuple(sorted(members, key=lambda member: member.entry.id)), metric)

    def _measure(self, members: tuple[_Member, ...], metric: str) -> Panel:
        benchmark = self._home.benchmarks[members[0].entry.benchmark]
        packed = [self._packed(member) for member in members]
        return self._home.processes.measure(partial(_combine, benchmark, packed, metric), judges=1)


def _combine(benchmark: Benchmark, packed: Sequence[bytes], metric: str) -> Panel:
    return for_panels(benchmark).combine([benchmark.files.unpack(each)[0] for each in packed], metric)


@dataclass(frozen=True)
class JudgeReview:
    entry: Entry  # the row that it would get, without a rank
    doubts: tuple[str, ...]  # why screening would hold it
    removed: bool = False  # the operator has taken this row down, so it stays away


@dataclass(frozen=True)
class FileReview:
    judges: tuple[JudgeReview, ...]
    notes: tuple[str, ...]
    leaving: tuple[Entry, ...]  # the rows that it would replace

    def outcome(self, judge: JudgeReview) -> Literal["ranked", "unranked", "held", "removed"]:
        """One doubtful judge holds the whole file."""
        if judge.removed:
            return "removed"
        if any(each.doubts for each in self.judges):
            return "held"
        return "unranked" if judge.entry.reason else "ranked"


def review_file(home: Home, storage: Storage, actor: Actor, proposal: Proposal) -> FileReview:
    """Refuses, measures and screens as submitting would."""
    submission = proposal.as_submission(home, actor)
    removals = home.queue.removals_from(submission.id)
    reviews, leaving = [], storage.dataset.snapshot.rows_of(submission.id)
    for part in submission.parts:
        name, benchmark = part.benchmark, home.benchmarks[part.benchmark]
        if part.stage == "published":
            reviews += [JudgeReview(row, (), removed=row.id in removals) for row in leaving if row.benchmark == name]
            leaving = tuple(row for row in leaving if row.benchmark != name)
            continue
        upload = proposal.uploads[name]
        others = [entry for entry in storage.dataset.snapshot.entries.values() if entry.benchmark == name]
        job = partial(measure_packed, benchmark, submission, upload.packed, diagnose=False)
        for entry, scores in home.processes.measure(job, len(submission.claims)):
            if proposal.builds_on is not None:
                leaving = tuple(row for row in leaving if not _has_scores(storage.dataset, row, name, scores))
            if entry.id in removals:
                reviews.append(JudgeReview(entry, (), removed=True))
                continue
            doubts = doubts_about(home, part, entry, scores, others, storage.dataset.scores)
            reviews.append(JudgeReview(entry, tuple(doubts)))
    return FileReview(tuple(reviews), proposal.notes, leaving)


def _has_scores(dataset: Dataset, row: Entry, benchmark: str, scores: Scores) -> bool:
    try:
        return row.benchmark == benchmark and dataset.scores(row).digest == scores.digest
    except (DamagedError, InputError):
        return False
