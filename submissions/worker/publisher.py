"""One pass of the evaluator: measure what is queued, and publish it in one commit.

A pass can be killed at any point. Entries name their submission and revision, so the next pass sees what has landed.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from evaluator.benchmarks.track import Track
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import quoted
from evaluator.core.scores import Scores
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.dataset.store import Dataset
from submissions.state.errors import UnavailableError, retrying_conflicts
from submissions.state.home import Home
from submissions.state.submission import UNFINISHED, WAITING, Submission
from submissions.worker import measuring, screening

log = logging.getLogger(__name__)

FILES_PER_COMMIT = 85
BATCH_SECONDS = 10
MAX_CRASHES = 3


@dataclass
class _Draft:
    """The board as it will be after the next commit."""

    base: Snapshot
    entries: dict[str, Entry]
    scores: dict[str, Scores] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)

    def put(self, entry: Entry, scores: Scores | None) -> None:
        self.entries[entry.id] = entry
        self.changed.add(entry.benchmark)
        if scores:
            self.scores[entry.id] = scores

    def drop(self, unwanted: Callable[[Entry], bool]) -> None:
        for entry in [entry for entry in self.entries.values() if unwanted(entry)]:
            self.changed.add(self.entries.pop(entry.id).benchmark)

    def on(self, benchmark: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.benchmark == benchmark]


class Publisher:
    def __init__(
        self,
        home: Home,
        dataset: Dataset,
        fetch_upload: Callable[[str], bytes | None] | None,
        may_write: Callable[[], bool],
    ) -> None:
        self._home, self._queue, self._dataset = home, home.queue, dataset
        self._fetch_upload, self._may_write = fetch_upload, may_write
        self._placeholders = {name: measuring.placeholder_entries(track) for name, track in home.tracks.items()}
        # Kept until they land, so that a failed commit measures nothing twice.
        self._measured: dict[tuple[str, int], list[measuring.Measured]] = {}
        self._renewed: dict[tuple[str, str], list[tuple[Entry, Scores | None]]] = {}

    def run(self) -> bool:
        """Returns whether it published anything; more may then be waiting."""
        with self._home.lock("publish"):
            return retrying_conflicts(self._pass, pause=0.2)

    def settle(self, snapshot: Snapshot) -> None:
        """Marks as published whatever the dataset already holds."""
        landed = {(entry.submission, entry.revision) for entry in snapshot.entries.values()}
        for each in self._queue.with_status(*UNFINISHED):
            if (each.id, each.revision) in landed:
                self._queue.advance(each, derived=True, status="published", reason=None, published_claims=each.claims)
                self._home.tidy(each.id)

    def has_work(self, snapshot: Snapshot) -> bool:
        draft = _Draft(snapshot, dict(snapshot.entries))
        self._keep_up(draft)
        return bool(
            draft.changed or any(each.scored for each in self._queue.with_status(*WAITING)) or self._queue.unsynced()
        )

    def _pass(self) -> bool:
        self.settle(base := self._dataset.refresh())
        draft = _Draft(base, dict(base.entries))
        self._keep_up(draft)
        started = time.monotonic()
        for submission in self._queue.with_status(*WAITING):
            if len(draft.scores) >= FILES_PER_COMMIT or (draft.scores and time.monotonic() - started > BATCH_SECONDS):
                break
            # A row may go public only once its ownership is safe.
            if submission.scored and self._home.serves(submission) and self._home.reached_hub(submission) is not False:
                self._add(draft, submission)
        if not draft.changed or not self._may_write():
            return False
        entries = {name: draft.on(name) for name in self._home.tracks if name in draft.changed}
        files = {
            entry.scores_path or "": self._home.tracks[entry.benchmark].files.pack([draft.scores[entry.id]], entry.id)
            for entry in draft.entries.values()
            if entry.id in draft.scores
        }
        self._dataset.publish(base, entries, files, f"Update {', '.join(entries)}")
        self._measured.clear()
        self._renewed.clear()
        self.settle(self._dataset.snapshot)
        return True

    def _keep_up(self, draft: _Draft) -> None:
        """Withdrawals, baselines, reported and shipped rows, and results that the gold or the method has outdated."""
        withdrawn = {
            each.id: each.withdrawn_revision
            for each in self._queue.ever_withdrawn()
            if self._home.reached_hub(each) is not False
        }
        draft.drop(
            lambda entry: (
                entry.benchmark in self._home.tracks and 0 < entry.revision <= withdrawn.get(entry.submission or "", 0)
            )
        )
        for track in self._home.tracks.values():
            self._renew(draft, track)
            self._list_placeholders(draft, track.name)

    def _renew(self, draft: _Draft, track: Track) -> None:
        leaderboard = draft.base.leaderboards.get(track.name)
        if leaderboard is None or leaderboard.signature != track.signature():
            draft.changed.add(track.name)
        key = track.name, leaderboard.checksum if leaderboard else ""
        try:
            self._renewed[key] = self._renewed.get(key) or measuring.upkeep(
                track, draft.on(track.name), self._dataset.scores
            )
        except InputError as error:  # one benchmark's bad data must not stop the others
            log.warning("%s cannot be measured: %s", track.name, error)
            return
        if any(entry.origin == "baseline" for entry, _ in self._renewed[key]):
            draft.drop(lambda entry: entry.benchmark == track.name and entry.origin == "baseline")
        for entry, scores in self._renewed[key]:
            if scores or entry.id in draft.entries:
                draft.put(entry, scores)

    def _list_placeholders(self, draft: _Draft, benchmark: str) -> None:
        wanted = {entry.id: entry for entry in self._placeholders[benchmark]}
        draft.drop(lambda entry: entry.benchmark == benchmark and not entry.scores_path and entry.id not in wanted)
        for entry in wanted.values():
            shown = draft.entries.get(entry.id)
            if shown is None or (not shown.scores_path and _measurement(shown) != _measurement(entry)):
                draft.put(entry, None)

    def _add(self, draft: _Draft, submission: Submission) -> None:
        def scores_of(entry: Entry) -> Scores:
            return draft.scores.get(entry.id) or self._dataset.scores(entry)

        try:  # a restored submission may find its benchmark's data gone with the disk
            for name in submission.benchmarks:
                self._home.tracks[name].benchmark.download()
        except DownloadError as error:
            log.warning("Submission %s waits. %s", submission.id, error)
            return
        try:
            rows = self._measure(submission)
            doubts = []
            for entry, scores in rows:
                holder = draft.entries.get(entry.id)
                if holder and holder.submission not in (None, submission.id) and entry.origin != "imported":
                    raise InputError(
                        f"The name {quoted(entry.judge.name)} was taken meanwhile. Submit it under another."
                    )
                if not submission.released and submission.origin != "imported":
                    track, limit = self._home.tracks[entry.benchmark], self._home.settings.tau_limit
                    doubts += screening.doubts(track, entry, scores, draft.on(track.name), scores_of, limit)
        except UnavailableError:
            raise
        except InputError as error:
            self._queue.advance(submission, status="failed", reason=" ".join(error.problems[:3]))
        except Exception as error:
            log.exception("Measuring submission %s failed", submission.id)
            reason = (
                f"The evaluator failed ({type(error).__name__}). Retry it, and tell the operator if it fails again."
            )
            self._queue.advance(submission, status="failed", reason=reason)
        else:
            if doubts:
                self._queue.advance(submission, status="held", reason=f"Held for the operator. {' '.join(doubts[:5])}")
            elif (current := self._queue.get(submission.id)) and current.version == submission.version:
                draft.drop(lambda entry: entry.submission == submission.id)
                for entry, scores in rows:
                    draft.put(entry, scores)
                return
        self._measured.pop((submission.id, submission.version), None)

    def _measure(self, submission: Submission) -> list[measuring.Measured]:
        key = submission.id, submission.version
        if key not in self._measured:
            uploads = {name: self._upload(path) for name, path in submission.uploads.items()}
            # Counted on disk first, so that one which kills the process cannot do so for ever.
            if (crashes := self._queue.local(submission.id).attempts) >= MAX_CRASHES:
                raise InputError(
                    "The board stopped three times while measuring it. Retry it, or send fewer judges at a time."
                )
            self._queue.set_local(submission.id, attempts=crashes + 1)
            self._queue.advance(submission, derived=True, status="running")
            self._measured[key] = [
                (measuring.measure_submitted(self._home.tracks[name], submission, scores), scores)
                for name, packed in uploads.items()
                for scores in self._home.tracks[name].files.unpack(packed)
            ]
            self._queue.set_local(submission.id, attempts=0)
        return self._measured[key]

    def _upload(self, path: str) -> bytes:
        try:
            return (self._home.path / path).read_bytes()
        except FileNotFoundError:
            if self._fetch_upload and (packed := self._fetch_upload(path)):
                return packed
            raise InputError("Its stored scores are gone. Replace the submission with its file.") from None


def _measurement(entry: Entry) -> object:
    return entry.signature, entry.figures
