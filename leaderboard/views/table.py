"""The rows, columns and filter menus of a view, for the page and its downloads alike."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from evaluator.analysis.leaders import Shortlist, shortlist
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.realizations import family
from evaluator.core.results import Group
from evaluator.core.tables import spreadsheet_safe
from evaluator.report import raters_json
from evaluator.rows import Context, Target, json_rows, to_frame
from leaderboard.views.columns import Cell, TableColumn, cost_column
from leaderboard.views.index import Index, Ranking, index_of
from leaderboard.views.layouts import layout_of
from leaderboard.views.metrics import AGREEMENTS
from leaderboard.views.view import Filters, LeftOut
from leaderboard.views.wording import as_typed
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

ALWAYS_SHOWN = ("rank", "name", "headline", "origin")
ALWAYS_DOWNLOADED = ("ranked", "reason", "id", "caveats", "beats_floor", "by_board", "retired")
ANY = {"": "Any"}
ORIGIN_CHOICES = {
    "not-uploaded": "Hide self-reported",
    "measured": "Hide the paper's figures",
    "run": "Run here",
    "imported": "Imported",
    "uploaded": "Self-reported",
    "reported": "Reported",
    "baseline": "Baselines",
}
SIZES = (4.0, 10.0, 35.0, 80.0)
COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


class Menu(NamedTuple):
    """A filter's menu. It shows the value in force, even one that it would not have offered."""

    name: str
    label: str
    options: dict[str, str]  # their texts, by value
    chosen: str


def filter_menus(filters: Filters, index: Index, *, by_family: bool) -> list[Menu]:
    menus = [_names("realization", "Realization", index.realizations, filters.realization)]
    if by_family or filters.family:
        menus.append(_names("family", "Family", map(family, index.realizations), filters.family))
    menus += [
        Menu("origin", "Origin", ANY | ORIGIN_CHOICES, filters.origin),
        Menu("weights", "Weights", ANY | {"open": "Open", "closed": "Closed"}, filters.weights),
        _limits("size", "Size", SIZES, filters.size, "Up to {}B"),
    ]
    if index.years or filters.year:
        menus.append(year_menu(index.years, filters.year))
    if index.has_costs or filters.cost:
        menus.append(_limits("cost", "Cost per 1,000", COSTS, filters.cost, "Up to ${}"))
    return menus


def year_menu(offered: Iterable[int], chosen: int) -> Menu:
    options = {str(year): f"{year} or later" for year in sorted({*offered, chosen}, reverse=True) if year}
    return Menu("year", "Released", {"": "Any year"} | options, str(chosen or ""))


def _names(name: str, label: str, offered: Iterable[str | None], chosen: str) -> Menu:
    values = sorted({value for value in (*offered, chosen) if value})
    return Menu(name, label, ANY | {value: value for value in values}, chosen)


def _limits(name: str, label: str, offered: Sequence[float], chosen: float, wording: str) -> Menu:
    values = [as_typed(float(limit)) for limit in sorted({*offered, chosen}) if limit]
    options = ANY | {value: wording.format(value) for value in values}
    return Menu(name, label, options, as_typed(float(chosen)) if chosen else "")


def _under_any_metric(key: str) -> str:
    """A category's column follows the metric, and stays the same choice when that changes."""
    return key.replace("strict_categories.", "categories.", 1)


class Table:
    """Some rows under one metric, filtered and sorted."""

    def __init__(
        self, index: Index, metric: str, columns: Sequence[TableColumn], filters: Filters, *, by_family: bool = False
    ) -> None:
        self.index, self.metric, self.all_columns, self.filters = index, metric, columns, filters
        self._by_family = by_family
        filled = {"rank": self.ranking.ranked, "range": self.ranking.has_ranges, "cost": self.index.has_costs}
        filled["year"] = bool(self.index.years)
        filled |= dict.fromkeys(self.index.blank_figures, False)
        if metric in AGREEMENTS:  # a team's own score files seldom name a realization
            filled["realization"] = bool(self.index.realizations)
        self.offered_columns = [column for column in self.all_columns if filled.get(column.key, True)]
        by_key = {_under_any_metric(column.key): column for column in self.offered_columns}
        # A column that has become the headline keeps its sort.
        key = (
            "headline"
            if filters.sort.removeprefix("-") == metric
            else _under_any_metric(filters.sort.removeprefix("-"))
        )
        self.sorted_by: TableColumn = by_key.get(key, by_key["headline"])
        self.descending = filters.sort.startswith("-") or key not in by_key
        self.columns = [column for column in self.offered_columns if self.is_chosen(column) or column is self.sorted_by]

    def is_chosen(self, column: TableColumn) -> bool:
        chosen = set(map(_under_any_metric, self.filters.columns))
        return column.key in ALWAYS_SHOWN or (_under_any_metric(column.key) in chosen if chosen else column.shown)

    def with_chosen_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not self.filters.columns:
            return frame
        fields = [field for column in self.offered_columns if self.is_chosen(column) for field in column.fields]
        return frame.reindex(columns=[*fields, *ALWAYS_DOWNLOADED])

    @property
    def ranking(self) -> Ranking:
        return self.index.ranking(self.metric)

    @property
    def context(self) -> Context:
        return Context(self.metric, self.index.responses, self.ranking.beats_floor)

    @property
    def menus(self) -> list[Menu]:
        return filter_menus(self.filters, self.index, by_family=self._by_family)

    @cached_property
    def rows(self) -> list[Entry]:
        """Each group is sorted on its own, with blanks last whichever way it goes."""
        value = self.sorted_by.value
        kept = [(value(entry), entry) for entry in self.filters.select(self.index.rows)]
        filled = [
            (found.casefold() if isinstance(found, str) else found, entry) for found, entry in kept if found is not None
        ]
        filled.sort(key=lambda row: row[0], reverse=self.descending)
        ordered = [entry for _, entry in filled] + [entry for found, entry in kept if found is None]
        return sorted(ordered, key=lambda entry: entry.group)

    @property
    def left_out(self) -> LeftOut:
        return self.filters.left_out(self.index.rows)

    @cached_property
    def candidates(self) -> list[Entry]:
        """The ranked rows that the filters keep, or else the paper's. The sort has no say in their order."""
        kept = {entry.id for entry in self.rows}
        entries = [entry for entry in self.index.entries if entry.id in kept]
        ranked = [entry for entry in entries if entry.reason is None]
        among = ranked or [entry for entry in entries if entry.reported]
        return [entry for entry in among if entry.value(self.metric) is not None]

    @cached_property
    def shortlist(self) -> Shortlist[Entry] | None:
        return shortlist(self.candidates, self.metric, self.ranking.ranked)

    @property
    def best_available(self) -> Entry | None:
        """The best row that is not retired, if all the leaders are."""
        if not self.shortlist or not all(leader.retired for leader in self.shortlist.leaders):
            return None
        available = (entry for entry in self.candidates if not entry.retired)
        return max(available, key=lambda entry: entry.value(self.metric) or 0, default=None)

    @property
    def smallest(self) -> Entry | None:
        return self._least(lambda entry: entry.judge.size)

    @property
    def cheapest(self) -> Entry | None:
        return self._least(self.index.cost)

    def _least(self, amount: Callable[[Entry], float | None]) -> Entry | None:
        """This is advice, so it leaves out the retired."""
        return self.shortlist.least(lambda entry: None if entry.retired else amount(entry)) if self.shortlist else None

    @cached_property
    def _in_order_of_merit(self) -> list[Entry]:
        """The rows that the current sort orders by quality. A paper's rows have no rank to sort by."""
        groups = {"headline": (Group.RANKED, Group.REPORTED), "rank": (Group.RANKED,)}.get(self.sorted_by.key, ())
        return [entry for entry in self.rows if entry.group in groups]

    @cached_property
    def without_figure(self) -> set[str]:
        """The ids of the rows that sort last for lack of a figure. They are marked, since they are not the worst."""
        return {entry.id for entry in self._in_order_of_merit if entry.value(self.metric) is None}

    @cached_property
    def floor_positions(self) -> dict[str, str]:
        """Where to draw the floor: "before" or "after", by row id. Only a sort by quality has a floor line."""
        best_first = self.descending == self.sorted_by.best_is_high
        clearances, positions = self.ranking.clearances, {}
        for _, group in groupby(self._in_order_of_merit, key=lambda entry: entry.group):
            ids = [entry.id for entry in group if entry.id in clearances]
            past = [each for each in ids if (clearances[each] == "below") == best_first]
            if past:
                positions[past[0]] = "before"
            elif ids:
                positions[ids[-1]] = "after"
        return positions

    @property
    def classes(self) -> dict[str, str]:
        """The CSS classes of each column's cells, by its key."""
        classes = {column.key: f"jb-col-{column.key}" for column in self.columns}
        for column in self.columns:
            if column.numeric and column.key != "headline":
                classes[column.key] += " jb-number"
        if self.sorted_by.key not in ("rank", "name", "headline"):  # those are in view anyway
            classes[self.sorted_by.key] += " jb-pinned"
        return classes

    @property
    def cells(self) -> list[tuple[str, str, Callable[[Entry], Cell]]]:
        """Each column's key, CSS classes and cell, looked up once for all rows."""
        classes = self.classes
        return [(column.key, classes[column.key], column.cell) for column in self.columns]

    def caveats(self, rows: Sequence[Entry]) -> list[tuple[str, str]]:
        """Each starred column's title and warning in these rows, once."""
        titles = {column.key: column.title for column in self.columns}
        found = ((titles[path], text) for entry in rows for path, text in entry.caveats.items() if path in titles)
        return list(dict.fromkeys(found))

    def next_sort(self, column: TableColumn) -> str:
        descending = not self.descending if column is self.sorted_by else column.best_is_high
        return f"-{column.key}" if descending else column.key


class BoardTable(Table):
    """One benchmark's table."""

    def __init__(self, benchmark: Benchmark, leaderboard: Leaderboard, filters: Filters) -> None:
        self.benchmark, self.leaderboard = benchmark, leaderboard
        self.layout = layout_of(benchmark)
        named = {name.rpartition(".")[2]: name for name in benchmark.metrics}
        if (metric := named.get((filters.metric or benchmark.metrics[0]).rpartition(".")[2])) is None:
            title = benchmark.manifest.title
            raise InputError(f"{title} cannot be ranked by {quoted(filters.metric)}. Choose {', '.join(named)}.")
        index = index_of(benchmark, leaderboard)
        columns = self.layout.columns(benchmark, metric, cost_column(index.responses))
        super().__init__(index, metric, columns, filters, by_family=self.layout.by_family)

    def frame(self) -> pd.DataFrame:
        return self.with_chosen_columns(to_frame(self.rows, self.context, Target.DOWNLOAD, self.leaderboard.entries))

    def report(self) -> dict[str, object]:
        recommendation = index_of(self.benchmark, self.leaderboard).recommendation
        return {
            "benchmark": self.benchmark.name,
            "signature": self.leaderboard.signature,
            "metric": self.metric,
            **raters_json(self.benchmark.manifest),
            "floor": self.ranking.floor.value,
            "recommended": recommendation.judge.id if recommendation else None,
            "judges": json_rows(self.rows, self.context, Target.BOARD_JSON),
        }


def spreadsheet_safe_csv(frame: pd.DataFrame) -> bytes:
    # With this line ending, a text that holds a lone carriage return is quoted, and cannot start a row of its own.
    return spreadsheet_safe(frame).to_csv(index=False, lineterminator="\r\n").encode()
