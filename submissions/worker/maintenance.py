"""The changes to the dataset that need no new submission: withdrawals, baselines, placeholders and outdated results."""

import logging

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.scores import Scores
from submissions.dataset.entries import Entry
from submissions.dataset.store import Dataset
from submissions.state.home import Home
from submissions.worker import measuring
from submissions.worker.draft import Draft

log = logging.getLogger(__name__)

Updates = list[tuple[Entry, Scores | None]]  # scores come only with an entry whose score file must be written


class Maintenance:
    def __init__(self, home: Home, dataset: Dataset) -> None:
        self._home = home
        self._dataset = dataset
        self._placeholders = {name: measuring.placeholder_entries(track) for name, track in home.tracks.items()}
        # By benchmark and checksum. Kept until they land, so that a failed commit measures nothing twice.
        self._updates: dict[tuple[str, str], Updates] = {}

    def apply(self, draft: Draft) -> None:
        self._drop_withdrawn(draft)
        for track in self._home.tracks.values():
            self._update_results(draft, track)
            self._update_placeholders(draft, track.name)

    def clear_cache(self) -> None:
        self._updates.clear()

    def _drop_withdrawn(self, draft: Draft) -> None:
        withdrawn_revisions = {
            submission.id: submission.withdrawn_revision
            for submission in self._home.queue.ever_withdrawn()
            if self._home.is_durable(submission)
        }

        def is_withdrawn(entry: Entry) -> bool:
            last_withdrawn = withdrawn_revisions.get(entry.submission or "", 0)
            return entry.benchmark in self._home.tracks and 0 < entry.revision <= last_withdrawn

        draft.drop(is_withdrawn)

    def _update_results(self, draft: Draft, track: Track) -> None:
        published = draft.base.leaderboards.get(track.name)
        if published is None or published.signature != track.signature():
            draft.changed_benchmarks.add(track.name)
        key = (track.name, published.checksum if published else "")
        if not self._updates.get(key):
            try:
                self._updates[key] = self._measure_outdated(track, draft.entries_on(track.name))
            except InputError as error:  # one benchmark's bad data must not stop the others
                log.warning("%s cannot be measured: %s", track.name, error)
                return
        updates = self._updates[key]
        if any(entry.origin == "baseline" for entry, _ in updates):
            draft.drop(lambda entry: entry.benchmark == track.name and entry.origin == "baseline")
        for entry, scores in updates:
            if scores or entry.id in draft.entries:  # it may have been withdrawn since it was measured
                draft.put(entry, scores)

    def _measure_outdated(self, track: Track, entries: list[Entry]) -> Updates:
        """Measures missing baselines, and the results that a new gold or method has outdated."""
        if track.benchmark.needs_download:
            return []
        outdated = [entry for entry in entries if entry.scores_path and _is_outdated(track, entry)]
        updates: Updates = [
            (measuring.measure_again(track, entry, self._dataset.scores), None)
            for entry in outdated
            if entry.origin != "baseline"
        ]
        has_baselines = any(entry.origin == "baseline" and not entry.shipped for entry in entries)
        if not has_baselines or any(entry.origin == "baseline" for entry in outdated):
            updates += [
                (measuring.measured(track, scores, "baseline"), scores) for scores in track.measurer.baselines()
            ]
        return updates

    def _update_placeholders(self, draft: Draft, benchmark: str) -> None:
        wanted = {entry.id: entry for entry in self._placeholders[benchmark]}
        draft.drop(lambda entry: entry.benchmark == benchmark and not entry.scores_path and entry.id not in wanted)
        for entry in wanted.values():
            shown = draft.entries.get(entry.id)
            if shown and shown.scores_path:  # the judge's own scores have replaced it
                continue
            if shown is None or (shown.signature, shown.figures) != (entry.signature, entry.figures):
                draft.put(entry)


def _is_outdated(track: Track, entry: Entry) -> bool:
    lacks_system_scores = "strength" in entry.profile and not entry.system_scores  # as in dataset format 1
    return lacks_system_scores or entry.signature != track.signature(entry.judge)
