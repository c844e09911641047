"""The Compare view: two judges head to head, panels, analyses across judges, and the cross-track plot."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from evaluator.analysis.comparisons import across_models, head_to_head
from evaluator.analysis.cross_track import ModelScore, cross_track, model_scores, read_model_scores, unmatched_note
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.comparisons import (
    Difference,
    JudgeLikeness,
    NoPanelSearch,
    Panel,
    PanelSearch,
    SettingEffect,
    Split,
)
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import counted, quoted
from evaluator.core.results import beats, count_models
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.benchmark import RankingBenchmark, for_panels, is_system_ranking
from evaluator.ranking.figures import TAU_METRICS
from leaderboard.plots import compare
from leaderboard.plots.style import Figure
from leaderboard.views.columns import has_self_reported_cost
from leaderboard.views.metrics import AGGREGATIONS, METRICS
from leaderboard.views.page import Page
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

MISSING = "(not available)"
OwnPanel = Panel | str | None  # the panel, or why there is none
MENUS = 5
MIN_JUDGES = 3  # before an analysis across judges is shown
SOURCES = {"measured": "Measured here", "paper": "The paper's"}
MIN_TO_SEARCH = 3  # ranked judges; two make only one panel

# A search is slow, and holds for as long as its leaderboard does.
_searches: WeakKeyDictionary[Leaderboard, dict[str, PanelSearch | NoPanelSearch]] = WeakKeyDictionary()


def is_measured(entry: Entry) -> bool:
    """A shipped row of pairs has no profile, but its resamples are enough for a paired test."""
    return not entry.reported and (entry.shipped or bool(entry.profile) or bool(entry.coverage))


def measured(page: Page) -> list[Entry]:
    """The rows that can be compared: the ranked ones first, and best first by the chosen metric."""

    def place(entry: Entry) -> tuple[int, bool, float]:
        value = entry.value(page.metric)
        return entry.group, value is None, -(value or 0)

    return sorted(filter(is_measured, page.leaderboard.entries), key=place)


def why_unusable(page: Page, judge_id: str) -> str | None:
    if entry := page.find(judge_id):
        if is_measured(entry):
            return None
        return f"{entry.judge.display_label} is a figure from a paper, and comes without the scores that this needs."
    for name, benchmark in page.catalog.benchmarks.items():
        for entry in page.catalog.leaderboard(name).entries:
            if entry.id == judge_id:
                return f"{entry.judge.display_label} is a row of {benchmark.title}, not of {page.benchmark.title}."
    return f"There is no judge {quoted(judge_id)}. It may have been withdrawn."


def menu(judges: list[Entry], chosen: str) -> list[tuple[str, str]]:
    """A menu's choices. One that cannot be used stays among them, so that no other judge seems to be chosen."""
    options = {entry.id: entry.display_label for entry in judges}
    missing = [(chosen, MISSING)] if chosen and chosen not in options else []
    return [*missing, *options.items()]


def own_panel(page: Page, combine: Callable[[Sequence[Entry], str], Panel]) -> OwnPanel:
    """Measures the visitor's panel. An outage is raised, not returned, so that its page is never cached."""
    named = list(dict.fromkeys(filter(None, page.view.members)))
    if page.view.view != "compare" or page.view.judge or not named:
        return None
    if problems := [problem for member in named if (problem := why_unusable(page, member))]:
        return " ".join(problems)
    try:
        systems = for_panels(page.benchmark)
        if systems.why_no_panels:
            return systems.why_no_panels
        if len(named) < 2:
            return "Choose one more judge: a panel needs two different ones."
        return combine([entry for entry in map(page.find, named) if entry], page.metric)
    except DownloadError:
        raise
    except InputError as error:
        return str(error)


class Panels:
    def __init__(self, page: Page) -> None:
        self.page, self.judges = page, measured(page)
        self.ranked = [entry for entry in page.leaderboard.entries if entry.reason is None]
        benchmark = page.benchmark
        self.systems = benchmark if is_system_ranking(benchmark) and not benchmark.why_no_panels else None
        self.search_metric = page.benchmark.nearest_metric(self.ranked, page.metric)
        self.own_metric = page.benchmark.nearest_metric([], page.metric)

    @property
    def can_choose(self) -> bool:
        """Whether to show the panel form. It is always shown if the URL names members, if only to explain an error."""
        enough = self.systems is not None and sum(entry.origin != "baseline" for entry in self.judges) > 1
        return not self.page.offline and (enough or bool(self.page.view.members))

    def notes(self) -> Iterator[str]:
        """What the page cannot show yet, and why."""
        if not is_system_ranking(systems := self.page.benchmark):
            return
        if len(self.ranked) < MIN_TO_SEARCH:
            search = "" if systems.why_no_panels else ", and searches for the best panel"
            yield f"With three ranked judges, this page also shows which judges rank and err alike{search}."
        if systems.why_no_panels and not self.page.view.members:
            yield systems.why_no_panels

    def menus(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """Each menu's chosen judge and choices."""
        members = self.page.view.members
        blanks = [""] * (MENUS - len(members))
        return [(chosen, [("", "None"), *menu(self.judges, chosen)]) for chosen in (*members, *blanks)]

    def search(self) -> PanelSearch | None:
        if self.systems is None or len(self.ranked) < MIN_TO_SEARCH:
            return None
        found = self._search(self.systems)
        return found if isinstance(found, PanelSearch) else None

    def _search(self, systems: RankingBenchmark) -> PanelSearch | NoPanelSearch | None:
        leaderboard, metric = self.page.leaderboard, self.search_metric
        if metric == leaderboard.metrics[0]:
            return leaderboard.comparisons.panel
        by_metric = _searches.setdefault(leaderboard, {})
        if metric not in by_metric:
            by_metric[metric] = systems.best_panel(self.ranked, metric)
        return by_metric[metric]


@dataclass(frozen=True)
class Outcome:
    first: Entry
    second: Entry
    lead: Difference | None
    in_table: str | None  # where the rank ranges give another verdict, why
    split: Split
    split_metric: str  # the chosen one, unless the results keep too little for it


class Duel:
    """Two judges head to head. A side that the URL does not name gets the best remaining judge."""

    def __init__(self, page: Page) -> None:
        self.page, self.judges = page, measured(page)
        view = page.view
        self.first = view.first or self._best_besides(view.second)
        self.second = view.second or self._best_besides(self.first)
        named = filter(None, dict.fromkeys((view.first, view.second)))
        self.problems = [problem for judge_id in named if (problem := why_unusable(page, judge_id))]
        if not self.problems and self.first and self.first == self.second:
            self.problems.append("Both menus name the same judge.")

    def _best_besides(self, other: str) -> str:
        return next((entry.id for entry in self.judges if entry.id != other), "")

    def menu(self, chosen: str) -> list[tuple[str, str]]:
        return menu(self.judges, chosen)

    def outcome(self) -> Outcome | None:
        first, second = self.page.find(self.first), self.page.find(self.second)
        if self.problems or first is None or second is None:
            return None
        benchmark, metric = self.page.benchmark, self.page.metric
        lead = head_to_head(first, second, metric)
        return Outcome(
            first,
            second,
            lead=lead,
            in_table=self._in_table(first, second, lead) if lead else None,
            split=benchmark.disagreements(first, second, metric),
            split_metric=benchmark.nearest_metric([first, second], metric),
        )

    def _in_table(self, first: Entry, second: Entry, lead: Difference) -> str | None:
        metric, judges, both = self.page.metric, self.page.table.ranking.ranked, (first, second)
        if lead.verdict == "unknown" or not all(each.standing(metric).best for each in both):
            return None
        is_clear = lead.verdict != "unclear"
        if is_clear == beats(both, both, metric, judges).any():
            return None
        if is_clear and judges > 2:
            why = f"allow for each judge's {judges - 1:,} comparisons, and do not separate these two"
        else:
            why = f"use another test, and {'do not' if is_clear else 'do'} separate these two: it is a close call"
        return f"This is one comparison, at 95%. The table's rank ranges {why}."


@lru_cache(maxsize=16)
def _paper_rows(benchmark: Benchmark) -> list[Entry]:
    """All of a paper's rows, including those that the table has replaced with imported scores."""
    return [Entry.of(result, benchmark.name, "reported") for result in benchmark.reported()]


def _among_enough_models(effects: list[SettingEffect]) -> list[SettingEffect]:
    return [effect for effect in effects if effect.models >= MIN_JUDGES]


class ModelAnalyses:
    """From the judges measured here or from the paper's figures, never both: their golds differ."""

    def __init__(self, page: Page) -> None:
        self.page = page
        ranked = [entry for entry in page.leaderboard.entries if entry.reason is None]
        paper = [] if page.offline else _paper_rows(page.benchmark)
        rows = {
            source: [row for row in among if row.value(page.metric) is not None]
            for source, among in (("measured", ranked), ("paper", paper))
        }
        self.counts = {source: count_models(each) for source, each in rows.items()}
        self.has_paper = bool(paper)
        larger = "paper" if self.counts["paper"] > self.counts["measured"] else "measured"
        self.source = (page.view.figures or larger) if paper else "measured"
        self.rows = rows[self.source]
        self.left_out = len(paper if self.source == "paper" else ranked) - len(self.rows)
        others = [path for path in AGGREGATIONS if path != page.metric] if page.metric in AGGREGATIONS else []
        self.found = across_models(self.rows, [page.metric, *others], page.table.index.cost)
        self.realizations = _among_enough_models(self.found.realizations)
        self.aggregations = _among_enough_models(self.found.metrics)
        # Where no model was asked in two ways, a grid and a best-of only repeat the table.
        self.several_ways = len(self.rows) >= MIN_JUDGES and any(len(row.values) > 1 for row in self.found.grid)

    def choices(self) -> list[tuple[str, str]]:
        return [(source, f"{title} ({counted(self.counts[source], 'model')})") for source, title in SOURCES.items()]

    def grid(self) -> Figure:
        return compare.model_grid(self.found.grid, self.page.figure.name, self.page.figure.form)

    def frontiers(self) -> dict[str, Figure]:
        title, form = self.page.metric_title, self.page.figure.form
        plots = {}
        if len(self.found.size) >= MIN_JUDGES:
            plots["size"] = compare.frontier(self.found.size, "Billions of parameters", title, form)
        if self.found.cost:
            axis = "Dollars per thousand responses"
            plots["cost"] = compare.frontier(self.found.cost, axis, title, form, self.self_reported)
        return plots

    @property
    def self_reported(self) -> set[str]:
        """The rows whose cost the board did not see for itself."""
        plotted = {point.id for point in self.found.cost}
        return {row.id for row in self.rows if row.id in plotted and has_self_reported_cost(row)}


class JudgeAnalyses:
    """How alike the leading judges rank and err."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.ranked = [entry for entry in measured(page) if entry.reason is None]
        self.metric = page.benchmark.nearest_metric(self.ranked, page.metric)

    def _likeness(self) -> JudgeLikeness | None:
        systems, leaderboard = (
            self.page.benchmark if is_system_ranking(self.page.benchmark) else None,
            self.page.leaderboard,
        )
        if systems is None or len(self.ranked) < MIN_JUDGES:
            return None
        if self.page.metric == leaderboard.metrics[0]:
            return leaderboard.comparisons.judges
        return systems.likeness(self.ranked, self.metric)

    def plots(self) -> dict[str, Figure]:
        if (found := self._likeness()) is None:
            return {}
        plots = {"ranking_correlation": compare.correlations(found.ranking_correlation, found.judges, "Tau")}
        if found.bias:
            plots["bias"] = compare.bias_map(found)
        if found.bias_correlation:
            plots["bias_correlation"] = compare.correlations(found.bias_correlation, found.judges, "Correlation")
        return plots


@dataclass(frozen=True)
class ModelScoreFile:
    """Models' scores on another benchmark, and notes on how their file was read."""

    scores: Sequence[ModelScore]
    notes: Sequence[str] = ()


def read_upload(file: Path, settings: EvaluatorSettings) -> ModelScoreFile:
    notes: list[str] = []
    return ModelScoreFile(read_model_scores(file, settings, notes), notes)


def _has_an_axis(benchmark: Benchmark) -> bool:
    """A benchmark of one or two systems has neither tau nor accuracy."""
    return benchmark.kind == "pairs" or benchmark.ranks_systems


def _counterpart(page: Page) -> list[Benchmark]:
    """One benchmark of the other track, if there is any. Of equals, it is the first."""

    def models(benchmark: Benchmark) -> set[str]:
        entries = page.catalog.leaderboard(benchmark.name).entries
        return {score.model_id for score in model_scores(entries, benchmark.metrics[0])}

    own = models(page.benchmark)
    others = [
        benchmark
        for benchmark in page.catalog.benchmarks.values()
        if benchmark.kind != page.benchmark.kind and _has_an_axis(benchmark)
    ]
    return sorted(others, key=lambda benchmark: -len(own & models(benchmark)))[:1]


def cross_track_of(page: Page, upload: ModelScoreFile | None) -> dict[str, Any] | None:
    """This benchmark against the one of the other track that shares most models with it, or against the upload."""
    if not _has_an_axis(page.benchmark):
        return None
    benchmarks = {benchmark.kind: benchmark for benchmark in (*_counterpart(page), page.benchmark)}
    if "ranking" not in benchmarks or not (upload or "pairs" in benchmarks):
        return None
    tau = page.metric if page.metric in AGGREGATIONS else TAU_METRICS[0]
    ranking = model_scores(page.catalog.leaderboard(benchmarks["ranking"].name).entries, tau)
    if upload:
        instance, title = upload.scores, "Score on your benchmark"
    else:
        pairs = benchmarks["pairs"]
        accuracy = page.metric if page.metric in pairs.metrics else pairs.metrics[0]
        instance = model_scores(page.catalog.leaderboard(pairs.name).entries, accuracy)
        title = f"{METRICS[accuracy].name} on {pairs.manifest.title}"
    found = cross_track(instance, ranking)
    return found._asdict() | {
        "plot": found.points and compare.cross_track(found.points, title, as_share=not upload),
        "title": title,
        "ranking": benchmarks["ranking"].manifest.title,
        "aggregation": AGGREGATIONS[tau],
        "as_share": not upload,
        "notes": list(filter(None, (*upload.notes, unmatched_note(instance, ranking)))) if upload else [],
    }
