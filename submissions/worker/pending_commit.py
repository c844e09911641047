"""The dataset as it will be after the next commit, built up during one pass."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from evaluator.core.scores import Scores
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.intake.rows import removal_of
from submissions.state.removal import RemovedRow

FILES_PER_COMMIT = 95  # the Hub advises under 100
FILES_PER_BENCHMARK = 6  # its four tables, and the two that they replace
SHARED_FILES = 3  # the manifest, the index and the card


class PendingCommit:
    def __init__(self, base: Snapshot) -> None:
        self.base = base
        self.entries = dict(base.entries)
        self.new_scores: dict[str, Scores] = {}  # by entry id, the score files to write
        self.changed_benchmarks: set[str] = set()
        self.waiting_benchmarks: set[str] = set()  # writing one now would lose the rows that cannot be read
        self.removed_rows: set[RemovedRow] = set()

    def is_removed(self, entry: Entry) -> bool:
        return removal_of(entry) in self.removed_rows

    def has_room(self, score_files: int, benchmarks: Iterable[str] = ()) -> bool:
        """Whether the commit has room for this many more files. The first submission always fits, so none is stuck."""
        tables = FILES_PER_BENCHMARK * len(self.changed_benchmarks.union(benchmarks))
        return not self.new_scores or SHARED_FILES + tables + len(self.new_scores) + score_files <= FILES_PER_COMMIT

    def put(self, entry: Entry, scores: Scores | None = None) -> None:
        """Adds a row, or the same row measured again."""
        self._put(entry, scores, self._published_as(entry))

    def _published_as(self, entry: Entry) -> Entry | None:
        """The published row of this id, unless that was another submitter's, or only a paper's figures."""
        published = self.base.entries.get(entry.id)
        if published is None or published.reported or entry.reported:
            return None
        is_next_import = entry.origin == "imported" and not entry.shipped
        return published if is_next_import or published.submission == entry.submission else None

    def _put(self, entry: Entry, scores: Scores | None, published: Entry | None) -> None:
        if self.is_removed(entry):
            return
        if published:
            entry = entry.replacing(published, today())
        self.entries[entry.id] = entry
        self.changed_benchmarks.add(entry.benchmark)
        if scores:
            self.new_scores[entry.id] = scores

    def replace_rows(self, submission_id: str, rows: Sequence[tuple[Entry, Scores]], only_on: str = "") -> None:
        """Puts a submission's new rows in place of its earlier ones, with their history. The old ids lead to them."""

        def is_replaced(entry: Entry) -> bool:
            return entry.submission == submission_id and only_on in ("", entry.benchmark)

        earlier = list(filter(is_replaced, self.entries.values()))
        later = [entry for entry, _ in rows]
        self.drop(is_replaced)
        for entry, scores in rows:
            if before := _predecessor(entry, earlier, later):
                former_ids = tuple(each for each in (*before.former_ids, before.id) if each != entry.id)
                entry = entry.model_copy(update={"former_ids": former_ids})
                # Not `before` itself, whose figures this pass may have recomputed without anyone seeing them.
                self._put(entry, scores, self.base.entries.get(before.id, before))
            else:  # it may take over from a shipped row, but never from one that this pass has withdrawn
                if entry.origin != "imported":
                    entry = entry.model_copy(update={"added": datetime.now(UTC).isoformat(timespec="seconds")})
                self._put(entry, scores, self._published_as(entry) if entry.id in self.entries else None)

    def drop(self, unwanted: Callable[[Entry], bool]) -> None:
        for entry in list(self.entries.values()):
            if unwanted(entry):
                del self.entries[entry.id]
                self.changed_benchmarks.add(entry.benchmark)

    def entries_on(self, benchmark: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.benchmark == benchmark]


def today() -> str:
    return datetime.now(UTC).date().isoformat()


def _predecessor(entry: Entry, earlier: Sequence[Entry], later: Sequence[Entry]) -> Entry | None:
    """The same row under its earlier name or realization. Among several judges, a new name is another judge."""
    if same := next((each for each in earlier if each.id == entry.id), None):
        return same
    earlier, later = ([each for each in rows if each.benchmark == entry.benchmark] for rows in (earlier, later))
    if len({each.judge.name for each in earlier}) == len({each.judge.name for each in later}) == 1:
        if len(earlier) == len(later) == 1:
            return earlier[0]
        return next((each for each in earlier if each.judge.realization == entry.judge.realization), None)
    earlier, later = ([each for each in rows if each.judge.name == entry.judge.name] for rows in (earlier, later))
    return earlier[0] if len(earlier) == len(later) == 1 else None
