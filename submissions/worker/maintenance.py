"""The changes to the dataset that need no new submission: withdrawals, retirements, baselines, stale results."""

import logging
from contextlib import suppress
from typing import Any

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.score_format import judges_in
from evaluator.core.errors import InputError
from evaluator.core.names import fold
from evaluator.core.results import Result
from evaluator.core.scores import Judge, Scores
from evaluator.rows import Origin
from submissions.dataset.entries import Entry, entry_id, scores_path
from submissions.dataset.layout import Snapshot
from submissions.dataset.privacy import has_text_ids, lacks_shared_labels
from submissions.dataset.store import Dataset
from submissions.state.errors import DamagedError
from submissions.state.home import Home
from submissions.state.submission import BOARD, ReservedName
from submissions.worker import measuring
from submissions.worker.pending_commit import PendingCommit

log = logging.getLogger(__name__)

NO_SCORES = "The benchmark or method has changed, and its scores cannot be read to measure it again."

Updates = list[tuple[Entry, Scores | None]]  # scores come only with an entry whose score file must be written


class Maintenance:
    def __init__(self, home: Home, dataset: Dataset) -> None:
        self._home = home
        self._dataset = dataset
        self._placeholders = {
            name: measuring.placeholder_entries(benchmark) for name, benchmark in home.benchmarks.items()
        }
        # By benchmark and checksum. Kept until they land, so that a failed commit measures nothing twice.
        self._updates: dict[tuple[str, str], Updates] = {}
        self._recovered: dict[tuple[str, str], list[Entry]] = {}

    def apply(self, pending: PendingCommit) -> None:
        for benchmark in self._home.benchmarks.values():
            self._mend(pending, benchmark)
        self._drop_withdrawn(pending)
        for benchmark in self._home.benchmarks.values():
            published = pending.base.leaderboards.get(benchmark.name)
            if published is None or published.signature != benchmark.signature():
                pending.changed_benchmarks.add(benchmark.name)
        for benchmark in self._home.benchmarks.values():
            if benchmark.name not in pending.waiting_benchmarks:
                self._update_results(pending, benchmark)
                self._update_placeholders(pending, benchmark.name)
                self._rewrite_score_files(pending, benchmark)
        self._update_retired(pending)
        pending.changed_benchmarks -= pending.waiting_benchmarks

    def clear_cache(self) -> None:
        self._updates.clear()
        self._recovered.clear()

    def _mend(self, pending: PendingCommit, benchmark: Benchmark) -> None:
        """Marks a benchmark for rewriting if its files are damaged, outdated, or show too much."""
        stored = pending.base.stored.get(benchmark.name)
        if stored is None:
            return
        if damaged := self._dataset.integrity.damaged_results(pending.base, benchmark.name):
            log.warning("Writing %s again, since %s is missing or damaged.", benchmark.name, damaged[0])
        if damaged or stored.needs_rewrite or stored.listing.is_format_1:
            pending.changed_benchmarks.add(benchmark.name)
        if not stored.unread:
            return
        key = (benchmark.name, stored.leaderboard.checksum)
        if key not in self._recovered:
            try:
                self._recovered[key] = recovered_rows(self._home, self._dataset, pending.base, benchmark)
            except InputError as error:
                log.warning("The damaged results of %s cannot be measured again yet: %s", benchmark.name, error)
                pending.waiting_benchmarks.add(benchmark.name)
                return
        for entry in self._recovered[key]:
            pending.put(entry)
        if len(self._recovered[key]) < len(stored.unread):  # a baseline may be among the lost, so all are made anew
            pending.drop(lambda entry: entry.benchmark == benchmark.name and entry.origin == "baseline")

    def _drop_withdrawn(self, pending: PendingCommit) -> None:
        withdrawn = {each.id: each for each in self._home.queue.ever_withdrawn() if self._home.is_durable(each)}
        pending.removed_rows = {removal.row for removal in self._home.durable_removals()}

        def is_withdrawn(entry: Entry) -> bool:
            submission = withdrawn.get(entry.submission or "")
            unwanted = pending.is_removed(entry) or (
                submission is not None and submission.has_withdrawn(entry.benchmark, entry.revision)
            )
            return unwanted and entry.benchmark in self._home.benchmarks

        pending.drop(is_withdrawn)

    def _update_retired(self, pending: PendingCommit) -> None:
        """Gives the board's own rows their submission's `retired`. Nothing is measured again for it."""
        rows = [row for row in pending.entries.values() if row.by_board and row.benchmark in self._home.benchmarks]
        if not rows:
            return
        days = {each.id: each.retired for each in self._home.queue.owned_by(BOARD) if self._home.is_durable(each)}
        for row in rows:
            if (day := days.get(row.submission or "", row.retired)) != row.retired:
                pending.put(row.model_copy(update={"retired": day}))

    def _update_results(self, pending: PendingCommit, benchmark: Benchmark) -> None:
        published = pending.base.leaderboards.get(benchmark.name)
        key = (benchmark.name, published.checksum if published else "")
        if not self._updates.get(key):
            try:
                self._updates[key] = self._measure_outdated(benchmark, pending.entries_on(benchmark.name))
            except InputError as error:  # one benchmark's bad data must not stop the others
                log.warning("%s cannot be measured: %s", benchmark.name, error)
                return
        updates = self._updates[key]
        if not pending.has_room(sum(scores is not None for _, scores in updates), [benchmark.name]):
            updates = [(entry, None) for entry, scores in updates if scores is None]  # baselines take the next commit
        if any(entry.origin == "baseline" for entry, _ in updates):
            pending.drop(lambda entry: entry.benchmark == benchmark.name and entry.origin == "baseline")
        for entry, scores in updates:
            if scores or entry.id in pending.entries:  # it may have been withdrawn since it was measured
                pending.put(entry, scores)

    def _measure_outdated(self, benchmark: Benchmark, entries: list[Entry]) -> Updates:
        """Measures missing baselines, and the results that a new gold or method has outdated."""
        if benchmark.needs_download:
            return []
        outdated = [entry for entry in entries if entry.scores_path and _is_outdated(benchmark, entry)]
        measured = (self._measure_again(benchmark, entry) for entry in outdated if entry.origin != "baseline")
        updates: Updates = [update for update in measured if update]
        baselines = [entry for entry in entries if entry.origin == "baseline" and not entry.shipped]
        damaged = self._dataset.integrity.damaged_scores(self._dataset.snapshot)
        if not baselines or any(entry.scores_path in damaged or _is_outdated(benchmark, entry) for entry in baselines):
            updates += [(measuring.measured(benchmark, scores, "baseline"), scores) for scores in benchmark.baselines()]
        return updates

    def _measure_again(self, benchmark: Benchmark, entry: Entry) -> tuple[Entry, Scores | None] | None:
        """Measures a row again. If its scores are missing, its figures are blanked; None if they already are."""
        try:
            measured = measuring.measure_again(benchmark, entry, self._dataset.scores)
            return measured, self._scores_to_rewrite(benchmark, entry)
        except DamagedError:
            if entry.reason == NO_SCORES:
                return None
            blank = Result(judge=entry.judge, reason=NO_SCORES, figures=dict.fromkeys(benchmark.figures))
            return Entry.of(blank, **entry.provenance), None

    def _scores_to_rewrite(self, benchmark: Benchmark, entry: Entry) -> Scores | None:
        with suppress(InputError):  # they no longer fit, which the row says
            return self._dataset.scores(entry) if has_text_ids(benchmark, entry) else None
        return None

    def _rewrite_score_files(self, pending: PendingCommit, benchmark: Benchmark) -> None:
        """Those that do not fit in this commit take the next."""
        if benchmark.needs_download:
            return
        damaged = self._dataset.integrity.damaged_scores(self._dataset.snapshot)
        for entry in pending.entries_on(benchmark.name):
            if entry.stale_score_file and entry.scores_path not in damaged and pending.has_room(1, [benchmark.name]):
                with suppress(DamagedError, InputError):  # it is served with the right label all the same
                    pending.put(entry.model_copy(update={"stale_score_file": False}), self._dataset.scores(entry))

    def _update_placeholders(self, pending: PendingCommit, benchmark: str) -> None:
        wanted = {entry.id: entry for entry in self._placeholders[benchmark]}
        pending.drop(lambda entry: entry.benchmark == benchmark and not entry.scores_path and entry.id not in wanted)
        for entry in wanted.values():
            shown = pending.entries.get(entry.id)
            if shown and shown.scores_path:  # the judge's own scores have replaced it
                continue
            if shown is None or (shown.signature, shown.figures) != (entry.signature, entry.figures):
                pending.put(entry)


def _is_outdated(benchmark: Benchmark, entry: Entry) -> bool:
    lacks_system_scores = "strength" in entry.profile and not entry.system_scores  # as in dataset format 1
    return (
        lacks_system_scores
        or lacks_shared_labels(benchmark, entry)
        or entry.signature != benchmark.signature(entry.judge)
    )


def recovered_rows(home: Home, dataset: Dataset, snapshot: Snapshot, benchmark: Benchmark) -> list[Entry]:
    """A row whose scores are damaged too is lost. Raises InputError if the benchmark's data is out of reach."""
    benchmark.download()
    rows = []
    for row_id, provenance in snapshot.stored[benchmark.name].unread.items():
        try:
            packed = dataset.integrity.read_scores(scores_path(benchmark.name, row_id), snapshot.head)
        except DamagedError:
            log.warning("The row %s is lost, since neither its result nor its scores can be read.", row_id)
            continue
        judge = judges_in(packed)[0]
        row = Entry(id=row_id, judge=judge, figures={}, **(provenance or _provenance(home, benchmark, row_id, judge)))
        if provenance is None and row.origin == "uploaded":
            row = row.model_copy(update={"example": _is_example(benchmark, packed)})
        rows.append(_measured(benchmark, row, packed))
    return rows


def _measured(benchmark: Benchmark, row: Entry, packed: bytes) -> Entry:
    again = measuring.measure_again(benchmark, row, lambda _: benchmark.files.unpack(packed)[0])
    return again.model_copy(update={"id": row.id})


def _is_example(benchmark: Benchmark, packed: bytes) -> bool:
    return benchmark.files.unpack(packed)[0].digest == benchmark.files.example().digest


def _provenance(home: Home, benchmark: Benchmark, row_id: str, judge: Judge) -> dict[str, Any]:
    """Where a row came from, as far as its id and the queue can tell without the dataset's index."""
    unsubmitted: tuple[Origin, ...] = ("baseline", "imported")
    for origin in unsubmitted:
        if row_id == entry_id(judge, benchmark.name, origin):
            return {"benchmark": benchmark.name, "origin": origin}
    claim = ReservedName(benchmark.name, fold(judge.name), judge.realization or "")
    submissions = home.queue.newest()
    holders = [each for each in submissions if claim in each.published_claims]
    holders += [each for each in submissions if claim in each.claims]
    if not holders:
        return {"benchmark": benchmark.name, "origin": "uploaded"}
    holder = holders[0]
    part = holder.part(benchmark.name)
    is_latest = holder.status == "withdrawn" or (part is not None and part.stage == "published")
    if not is_latest and holder.published and holder.published.part(benchmark.name):
        holder = holder.as_of(holder.published)
        is_latest = any(each.benchmark == benchmark.name for each in holder.parts_at("published"))
    facts = {"benchmark": benchmark.name, "origin": holder.origin, **measuring.facts_of(holder, benchmark.name)}
    if is_latest:
        return facts
    # Its latest revision, and what that says of the judge, has yet to pass the queue.
    return facts | {"revision": facts["revision"] - 1, "link": None, "licence": None, "note": None}
