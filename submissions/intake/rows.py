"""From a row of the board back to a submission, so that the operator can remove any row."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from evaluator.core.names import MAX_NAME_LENGTH
from submissions.dataset.entries import Entry
from submissions.intake.prepare import names_to_reserve
from submissions.state.queue import Queue
from submissions.state.removal import Removal, RemovedRow
from submissions.state.submission import Details, Part, ReservedName, Revision, Submission

Rows = Mapping[str, Entry]  # by judge id


def unknown_submissions(queue: Queue, rows: Rows) -> dict[str, list[Entry]]:
    """By id, the submissions that rows name and the queue has lost, each with its rows."""
    known = {submission.id for submission in queue.newest()}
    unknown: dict[str, list[Entry]] = {}
    for row in rows.values():
        if row.submission and row.submission not in known:
            unknown.setdefault(row.submission, []).append(row)
    return unknown


def revision_of(rows: Sequence[Entry]) -> Revision:
    """What its rows say of a revision, for when the queue has no record of it."""
    first = max(rows, key=lambda row: row.revision)
    judge = first.judge
    details = Details(
        name=judge.name[:MAX_NAME_LENGTH],
        own_system=judge.own_system,
        size=judge.size,
        open_weights=judge.open_weights,
        link=first.link,
        licence=first.licence,
        note=first.note,
    )
    parts = tuple(
        Part(benchmark=name, revision=max(row.revision for row in own), claims=claims_of(own)).at("published")
        for name, own in by_benchmark(rows).items()
    )
    return Revision(revision=first.revision, origin=first.origin, parts=parts, details=details)


def by_benchmark(rows: Sequence[Entry]) -> dict[str, list[Entry]]:
    grouped: dict[str, list[Entry]] = {}
    for row in rows:
        grouped.setdefault(row.benchmark, []).append(row)
    return grouped


def claims_of(rows: Sequence[Entry]) -> tuple[ReservedName, ...]:
    submitted = (row for row in rows if row.origin != "imported")
    return tuple(claim for row in submitted for claim in names_to_reserve(row.benchmark, [row.judge]))


def adopt(queue: Queue, submission_id: str, rows: Sequence[Entry]) -> Submission:
    """Rebuilds a submission from its rows. It has no token, and the original record replaces it in a merge."""
    first, revision = rows[0], revision_of(rows)
    submission = Submission(
        **dict(revision),
        id=submission_id,
        owner=first.submitter,
        retired=first.retired,
        listed_year=first.listed_year,
        accepted=(datetime.fromisoformat(first.date).replace(tzinfo=UTC).timestamp() if first.date else time.time(),),
        status="published",
        published_claims=revision.claims,
    )
    return queue.save(submission)


def to_remove(queue: Queue, rows: Rows, wanted: str) -> tuple[Entry | None, Submission | None]:
    """For a judge's id or a submission's, the single row and the whole submission to remove."""
    row = rows.get(wanted)
    if row is None:
        return None, _submission(queue, rows, wanted)
    gone = {removal.row for removal in queue.removals()} | {removal_of(row)}
    is_last = all(removal_of(each) in gone for each in rows.values() if each.submission == row.submission)
    submission = _submission(queue, rows, row.submission) if row.submission and is_last else None
    # Without a removal of its own, an imported row would come back as the one that the package ships.
    return row if submission is None or row.origin == "imported" else None, submission


def removal_of(row: Entry) -> RemovedRow:
    """A submitted name becomes free again, and any other row stays removed."""
    return RemovedRow(row.id, row.submission if row.origin in ("run", "uploaded") else None)


def _submission(queue: Queue, rows: Rows, submission_id: str) -> Submission | None:
    if own := [row for row in rows.values() if row.submission == submission_id]:
        return queue.get(submission_id) or adopt(queue, submission_id, own)
    return None


def record_removal(queue: Queue, row: Entry, reason: str) -> Removal:
    name = row.judge.label[:MAX_NAME_LENGTH]
    removal = Removal(
        row=removal_of(row), benchmark=row.benchmark, origin=row.origin, name=name, reason=reason, at=time.time()
    )
    queue.save_removal(removal)
    return removal
