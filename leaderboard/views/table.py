"""The rows and columns that a view selects, for the page and for its downloads alike."""

from functools import cached_property

import pandas as pd

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from leaderboard.views.columns import TableColumn
from leaderboard.views.tracks import PRESENTATIONS
from leaderboard.views.view import Filters
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

ALWAYS_SHOWN = ("rank", "name", "headline", "origin")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class BoardTable:
    def __init__(self, track: Track, leaderboard: Leaderboard, filters: Filters) -> None:
        self.track, self.leaderboard, self.filters = track, leaderboard, filters
        self.presentation = PRESENTATIONS[track.kind]
        named = {name.rpartition(".")[2]: name for name in track.metrics}
        if (metric := named.get((filters.metric or track.metrics[0]).rpartition(".")[2])) is None:
            raise InputError(f"{track.name} cannot be ranked by {quoted(filters.metric)}. Choose {', '.join(named)}.")
        self.metric = metric
        self.all_columns = self.presentation.columns(track, metric)
        self.columns = [
            column
            for column in self.all_columns
            if column.key in ALWAYS_SHOWN or (column.key in filters.columns if filters.columns else column.shown)
        ]
        places = [entry.standing(metric) for entry in leaderboard.entries]
        blank = {"rank": not any(place.rank for place in places), "range": not any(place.best for place in places)}
        self.columns = [column for column in self.columns if not blank.get(column.key)]
        by_key = {column.key: column for column in self.all_columns}
        self.sorted_by: TableColumn = by_key.get(filters.sort.removeprefix("-"), by_key["headline"])
        self.descending = filters.sort.startswith("-") or filters.sort.removeprefix("-") not in by_key

    @cached_property
    def rows(self) -> list[Entry]:
        """Each group is sorted on its own, with blanks last whichever way it goes."""
        value = self.sorted_by.value
        kept = [(value(entry), entry) for entry in self.leaderboard.entries if self.filters.keeps(entry)]
        filled = [
            (found.casefold() if isinstance(found, str) else found, entry) for found, entry in kept if found is not None
        ]
        filled.sort(key=lambda row: row[0], reverse=self.descending)
        ordered = [entry for _, entry in filled] + [entry for found, entry in kept if found is None]
        return sorted(ordered, key=lambda entry: entry.group)

    def next_sort(self, column: TableColumn) -> str:
        descending = not self.descending if column is self.sorted_by else column.best_is_high
        return f"-{column.key}" if descending else column.key

    def frame(self) -> pd.DataFrame:
        frame = self.leaderboard.frame(self.rows, self.metric)
        if not self.filters.columns or frame.columns.empty:
            return frame
        return frame[[*(field for column in self.columns for field in column.fields), "ranked", "reason", "id"]]

    def report(self) -> dict[str, object]:
        judges = [entry.to_dict(self.metric) for entry in self.rows]
        return {"benchmark": self.track.name, "signature": self.leaderboard.signature, "judges": judges}


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    texts = {name: frame[name] for name in frame.columns if pd.api.types.is_string_dtype(frame[name])}
    marked = {
        name: text.mask(text.str.startswith(FORMULA_STARTS, na=False), "'" + text) for name, text in texts.items()
    }
    return frame.assign(**marked)


def spreadsheet_safe_csv(frame: pd.DataFrame) -> bytes:
    return spreadsheet_safe(frame).to_csv(index=False, lineterminator="\n").encode()
