"""Measures the panels that visitors put together, each once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from evaluator.benchmarks.track import Track
from evaluator.core.comparisons import Panel
from submissions.dataset.entries import Entry
from submissions.dataset.store import Dataset
from submissions.state.home import Home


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
        track = self._home.tracks[members[0].entry.benchmark]
        packed = [self._packed(member) for member in members]
        return self._home.processes.measure(partial(_combine, track, packed, metric), judges=1)


def _combine(track: Track, packed: Sequence[bytes], metric: str) -> Panel:
    return track.systems_for_panels().combine([track.files.unpack(each)[0] for each in packed], metric)
