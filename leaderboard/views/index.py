"""What no filter of a leaderboard changes, such as search texts and the floor. It is cached for each publication."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from evaluator.analysis.comparisons import cost_per_thousand, response_count
from evaluator.analysis.leaders import Floor, Recommendation, recommend
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.names import fold, letters_and_digits
from evaluator.core.results import Result
from evaluator.ranking.figures import KAPPA, PAIR_ACCURACY
from evaluator.report import length_baseline
from leaderboard.views.columns import number
from leaderboard.views.metrics import AGREEMENTS, METRICS, RATES, metric_in_words
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

CLEARANCES = {
    "beats": "{} clearly beats {}.",
    "unclear": "{} is not shown to beat {}.",
    "untested": "{} has a higher figure but no interval, and so is not shown to beat {}.",
    "below": "{} does no better than {}.",
}


class Row(NamedTuple):
    entry: Entry
    text: str  # what a search looks in
    cost: float | None


def search_words(query: str) -> list[str]:
    """Without punctuation, which everyone spells differently. A word that is nothing else stays as typed."""
    return [letters_and_digits(word) or word for word in fold(query).split()]


def _search_text(entry: Entry) -> str:
    judge = entry.judge
    names = [name for name in (judge.name, judge.written_name, judge.realization, judge.model, entry.hub_user) if name]
    return " ".join((fold(judge.label), *map(letters_and_digits, names)))


class Ranking:
    """A leaderboard under one metric. `by_pairs` is the same under pair accuracy, where another figure ranks."""

    def __init__(
        self, entries: Sequence[Entry], metric: str, length: Result | None, by_pairs: "Ranking | None" = None
    ) -> None:
        self.by_pairs = by_pairs
        self.floor = floor = Floor.of(metric, length)
        self.length_value = length.value(metric) if length else None
        # Not "chance", which on pairs is lower for a judge that guesses afresh in each order.
        self.floor_name = "length" if floor.length else "random scores"
        self.floor_rival = "counting characters" if floor.length else "random scores"
        self.floor_source = "what counting characters gets" if floor.length else "the average of many random draws"
        self.floor_meaning = (
            "what preferring the longer response gets"
            if floor.length
            else "what random scores get on average, and length is not known to do better. "
            "The Random baseline is a single draw, which luck can put well above or below that"
        )
        self.clearances = floor.clearances([entry for entry in entries if entry.origin != "baseline"])
        standings = [entry.standing(floor.metric) for entry in entries]
        self.ranked = sum(standing.rank is not None for standing in standings)
        self.has_ranges = any(standing.best for standing in standings)
        figures = [figure for entry in entries if (figure := entry.figures.get(floor.metric))]
        lowest = min((min(figure.value, figure.low or 0) for figure in figures), default=0)
        self.bars_from = math.floor(10 * lowest) / 10  # every bar has one scale, from here to 1

    def beats_floor(self, entry: Entry) -> bool | None:
        """None for a baseline, and for an unranked figure above the floor that has no interval."""
        clearance = self.clearances.get(entry.id)
        if clearance is None or (clearance == "untested" and entry.reason):
            return None
        return clearance == "beats"

    def beats_floor_by_pairs(self, entry: Entry) -> bool:
        return self.by_pairs is not None and self.by_pairs.clearances.get(entry.id) == "beats"

    def doubt(self, entry: Entry) -> str | None:
        """The warning beside a judge's name. Pair accuracy often shows a lead that a few systems' order cannot."""
        if self.beats_floor(entry) is not False:
            return None
        is_below = self.clearances[entry.id] == "below"
        if not self.beats_floor_by_pairs(entry):
            return f"{'no better than' if is_below else 'not shown to beat'} {self.floor_name}"
        return f"{METRICS[self.floor.metric].name} no better than {self.floor_name}" if is_below else None


class Index(ABC):
    """`responses` is how many a full run judges."""

    def __init__(self, entries: Sequence[Entry], responses: int) -> None:
        self.entries = entries
        self.responses = responses

    @abstractmethod
    def ranking(self, metric: str) -> Ranking: ...

    @cached_property
    def has_costs(self) -> bool:
        return any(self.cost(entry) is not None for entry in self.entries)

    @cached_property
    def years(self) -> set[int]:
        return {year for entry in self.entries if (year := entry.year)}

    @cached_property
    def blank_figures(self) -> list[str]:
        """Figures that no judge has, such as kappa while none gives verdicts. A baseline may, by accident."""
        judges = [entry for entry in self.entries if entry.origin != "baseline"]
        blank = [path for path in (KAPPA, *RATES) if all(entry.value(path) is None for entry in judges)]
        blank += [path for path in AGREEMENTS if all(entry.value(path) is None for entry in self.entries)]
        return blank if self.entries else []

    @cached_property
    def realizations(self) -> list[str]:
        return sorted({entry.judge.realization for entry in self.entries if entry.judge.realization})

    def cost(self, entry: Entry) -> float | None:
        return cost_per_thousand(entry, self.responses)

    @cached_property
    def rows(self) -> list[Row]:
        return [Row(entry, _search_text(entry), self.cost(entry)) for entry in self.entries]


class BoardIndex(Index):
    def __init__(self, benchmark: Benchmark, entries: Sequence[Entry]) -> None:
        super().__init__(entries, response_count(benchmark))
        self._benchmark = benchmark
        self._rankings: dict[str, Ranking] = {}

    def floor(self, metric: str) -> Floor:
        return Floor.of(metric, self._length())

    def ranking(self, metric: str) -> Ranking:
        if metric not in self._rankings:
            has_other = metric != PAIR_ACCURACY and PAIR_ACCURACY in self._benchmark.metrics
            by_pairs = self.ranking(PAIR_ACCURACY) if has_other else None
            self._rankings[metric] = Ranking(self.entries, metric, self._length(), by_pairs)
        return self._rankings[metric]

    @cached_property
    def recommendation(self) -> Recommendation[Entry] | None:
        """The benchmark's own, which no filter or choice of metric changes."""
        return self.recommend_among(self.entries)

    def recommend_among(self, entries: Sequence[Entry]) -> Recommendation[Entry] | None:
        """A retired judge cannot be had, so it neither competes nor rules another out."""
        metric, available = self._benchmark.metrics[0], [entry for entry in entries if not entry.retired]
        return recommend(available, metric, self._length(), self.ranking(metric).ranked)

    def _length(self) -> Result | None:
        for entry in self.entries:
            if entry.origin == "baseline" and entry.judge.name == "Length":
                return entry
        # An offline report lists no baselines, and neither does a board before its first publication.
        return None if self._benchmark.needs_download else _measured_length(self._benchmark)


_measured_length = lru_cache(maxsize=8)(length_baseline)
_INDEXES: WeakKeyDictionary[Leaderboard, BoardIndex] = WeakKeyDictionary()


def index_of(benchmark: Benchmark, leaderboard: Leaderboard) -> BoardIndex:
    """A leaderboard's index, cached for as long as that leaderboard is in use."""
    if leaderboard not in _INDEXES:
        _INDEXES[leaderboard] = BoardIndex(benchmark, leaderboard.entries)
    return _INDEXES[leaderboard]


def floor_in_words(ranking: Ranking, entries: Sequence[Entry], form: str, subject: str = "It") -> str:
    """For one judge, or for several that tie. Each must have the figure, and none may be a baseline."""
    floor = ranking.floor
    rival = f"{ranking.floor_rival} ({number(floor.value, form)})"
    if not floor.length and ranking.length_value is not None:
        rival += f", which here do at least as well as counting characters ({number(ranking.length_value, form)})"
    clearances = [ranking.clearances[entry.id] for entry in entries]
    by_pairs = [entry for entry in entries if ranking.beats_floor_by_pairs(entry)]
    if ranking.by_pairs and by_pairs and set(clearances) != {"beats"}:
        who = subject.lower() if len(by_pairs) == len(entries) else f"{len(by_pairs)} of {subject.lower()}"
        pairs_rival = f"{ranking.by_pairs.floor_rival} ({number(ranking.by_pairs.floor.value, '.1%')})"
        doubt = "there is no lead" if set(clearances) == {"below"} else "chance could explain a lead"
        return (
            f"On pair accuracy, {who} clearly {'beats' if len(by_pairs) == 1 else 'beat'} {pairs_rival}. "
            f"On {metric_in_words(floor.metric)}, {doubt} over {rival}."
        )
    if len(entries) == 1:
        return CLEARANCES[clearances[0]].format(subject, rival)
    if (clear := clearances.count("beats")) == len(entries):
        return f"{subject} clearly beat {rival}."
    if clear:
        return f"Only {clear} of {subject.lower()} {'is' if clear == 1 else 'are'} shown to beat {rival}."
    return f"{subject} are not shown to beat {rival}."
