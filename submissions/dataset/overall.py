"""The rows of several benchmarks, joined into overall judges and ranked."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from pydantic import Field, SkipValidation

from evaluator.analysis.comparisons import response_count
from evaluator.analysis.overall import DEFAULT_TAU, SCORE, mean_figures, overall_figures
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.reported import linked_model_id
from evaluator.core.errors import InputError
from evaluator.core.marks import LETTERS, Marks
from evaluator.core.names import bare_model, quoted, slug
from evaluator.core.realizations import plain_name
from evaluator.core.results import with_standings
from evaluator.core.scores import Usage
from evaluator.rows import OVERALL_FIGURES
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard

# A model id, a realization and an owner.
JudgeKey = tuple[str, str, str]

_model_id = lru_cache(maxsize=4096)(linked_model_id)


class OverallEntry(Entry, frozen=True):
    """A judge over several benchmarks. Its figures have the paths that they have on one benchmark."""

    rows: SkipValidation[dict[str, Entry]] = Field(exclude=True, repr=False)  # its ranked rows, by benchmark


def overall_metrics(benchmarks: Sequence[Benchmark]) -> tuple[str, ...]:
    """The figures that can rank these benchmarks together, the default first."""
    ranking = [benchmark for benchmark in benchmarks if DEFAULT_TAU in benchmark.metrics]
    taus = [path for benchmark in ranking[:1] for path in benchmark.metrics if path.startswith("tau.")]
    shared = [path for path in taus if all(path in benchmark.metrics for benchmark in ranking)]
    figures = overall_figures(benchmarks)
    others = [path for name, paths in figures.items() if name not in (SCORE, "tau") for path in {*paths.values()}]
    return (SCORE, *shared, *others)


def overall_metric(benchmarks: Sequence[Benchmark], wanted: str) -> str:
    """The path of the figure that a visitor names, in full or by its last part."""
    offered = overall_metrics(benchmarks)
    named = {path.rpartition(".")[2]: path for path in offered}
    name = (DEFAULT_TAU if wanted == "tau" else wanted or offered[0]).rpartition(".")[2]
    if name not in named:
        raise InputError(f"These benchmarks cannot all be ranked by {quoted(wanted)}. Choose {', '.join(named)}.")
    return named[name]


class Overall:
    """Every judge that is ranked on some of these benchmarks: first those that have them all, best first."""

    def __init__(self, benchmarks: Sequence[Benchmark], entries: Mapping[str, Sequence[Entry]], metric: str) -> None:
        self.benchmarks, self.metric = {benchmark.name: benchmark for benchmark in benchmarks}, metric
        self.tau = metric if metric.startswith("tau.") else DEFAULT_TAU
        figures = overall_figures(benchmarks, self.tau)
        # Each figure's path, by its published name.
        self.paths = {name: next(iter(paths.values())) for name, paths in figures.items()} | {SCORE: SCORE}
        self.sources = {self.paths[name]: paths for name, paths in figures.items()}  # the benchmarks behind a path
        self._responses = {benchmark.name: response_count(benchmark) for benchmark in benchmarks}
        self.responses = sum(self._responses.values())
        self.entries = self._ranked(*_join({name: entries.get(name, ()) for name in self.benchmarks}))

    def path_on(self, benchmark: str) -> str:
        """The figure that stands for one benchmark: the one that ranks, if the benchmark has it."""
        return self.sources[self.metric].get(benchmark, self.sources[SCORE][benchmark])

    def with_mean_figures(self, entries: Sequence[OverallEntry]) -> list[OverallEntry]:
        """The entries with each figure under its published name, such as `tau` for `tau.mean`."""
        paths = {name: self.paths.get(name, "") for name in OVERALL_FIGURES}
        return [
            entry.model_copy(update={"figures": {name: entry.figures.get(path) for name, path in paths.items()}})
            for entry in entries
        ]

    def _ranked(self, judges: Mapping[JudgeKey, dict[str, Entry]], doubled: set[JudgeKey]) -> list[OverallEntry]:
        complete = {key: rows for key, rows in judges.items() if len(rows) == len(self.benchmarks)}
        means = {path: mean_figures([*complete.values()], paths, path) for path, paths in self.sources.items()}
        ranked = []
        for at, (key, rows) in enumerate(complete.items()):
            figures = {path: found[at][0] for path, found in means.items()}
            resamples = {path: found[at][1] for path, found in means.items() if found[at][1] is not None}
            marks = self._marks(rows)
            ranked.append(self._entry(key, rows, key in doubled, figures=figures, resamples=resamples, marks=marks))
        partial = [
            self._entry(key, rows, key in doubled, figures=dict.fromkeys(means), reason=self._shortfall(rows))
            for key, rows in judges.items()
            if key not in complete
        ]
        partial.sort(key=lambda entry: (-len(entry.rows), entry.judge.label.casefold(), entry.id))
        return [*with_standings(sorted(ranked, key=lambda entry: entry.id), [self.metric]), *partial]

    def _marks(self, rows: Mapping[str, Entry]) -> Marks | None:
        """Its marks behind the figure that ranks, if it has them on every such benchmark."""
        names = self.sources[self.metric]
        parts = [marks for name, path in names.items() if path in LETTERS and (marks := rows[name].marks)]
        return Marks.joined(parts) if len(parts) == len(names) else None

    def _shortfall(self, rows: Mapping[str, Entry]) -> str:
        return f"Has {len(rows)} of {len(self.benchmarks)} benchmarks. An overall rank needs a rank on each."

    def _entry(self, key: JudgeKey, rows: dict[str, Entry], is_doubled: bool, **result: Any) -> OverallEntry:
        latest = max(rows.values(), key=_recency)
        judged = sum((row.coverage or 0) * self._responses[name] for name, row in rows.items())
        usage = _total_usage([*rows.values()]) if len(rows) == len(self.benchmarks) else None
        return OverallEntry(
            id=judge_id(key),
            # Links from before a model id kept its provider.
            former_ids=(judge_id((bare_model(key[0]), *key[1:])),) if "/" in key[0] else (),
            benchmark="",
            judge=latest.judge.model_copy(update={"usage": usage}),
            origin="uploaded" if any(row.origin == "uploaded" for row in rows.values()) else latest.origin,
            submitter=latest.submitter,
            date=latest.date,
            retired=latest.retired,
            listed_year=latest.listed_year,
            link=latest.link,
            licence=latest.licence,
            coverage=judged / self.responses,
            caveats=self._caveats(rows, is_doubled),
            rows=rows,
            **result,
        )

    def _caveats(self, rows: Mapping[str, Entry], is_doubled: bool) -> dict[str, str]:
        caveats = {}
        papers = {self.benchmarks[name].manifest.citation for name, row in rows.items() if row.origin == "imported"}
        if len(papers) > 1:
            caveats["mixed sources"] = "Its rows come from different sources, each of which asked it in its own way."
        if len({row.judge.template for row in rows.values()}) > 1:
            caveats["mixed prompts"] = "Its rows were not all made with the same prompt template."
        if is_doubled:
            caveats["several rows"] = "Where its owner has several rows of it on a benchmark, the latest day's counts."
        return caveats


@lru_cache(maxsize=2)
def overall_of(leaderboards: tuple[tuple[Benchmark, Leaderboard | None], ...], metric: str) -> Overall:
    """The overall table of some leaderboards. It is cached, so visitors reuse the ranks from the publication."""
    entries = {benchmark.name: leaderboard.entries for benchmark, leaderboard in leaderboards if leaderboard}
    return Overall([benchmark for benchmark, _ in leaderboards], entries, metric)


class Finishers:
    """How many judges are ranked on every benchmark of a set."""

    def __init__(self, entries: Mapping[str, Sequence[Entry]]) -> None:
        self._sets = Counter(frozenset(rows) for rows in _join(entries)[0].values())

    def count(self, names: Sequence[str]) -> int:
        return sum(judges for finished, judges in self._sets.items() if finished.issuperset(names))

    def widest(self, among: Sequence[str], judges: int) -> tuple[str, ...]:
        """Two or more benchmarks that so many judges have finished, or none. The earlier in `among` wins a tie."""
        found = {tuple(name for name in among if name in finished) for finished in self._sets}
        sets = {*found, *itertools.combinations(among, 2)}
        enough = [names for names in sets if len(names) > 1 and self.count(names) >= judges]
        return min(enough, key=lambda names: (-len(names), [*map(among.index, names)]), default=())


@lru_cache(maxsize=1)
def finishers_of(leaderboards: tuple[Leaderboard, ...]) -> Finishers:
    return Finishers({leaderboard.benchmark: leaderboard.entries for leaderboard in leaderboards})


def _join(entries: Mapping[str, Sequence[Entry]]) -> tuple[dict[JudgeKey, dict[str, Entry]], set[JudgeKey]]:
    """Each judge's ranked row on each benchmark, and the judges that had several on one."""
    judges: dict[JudgeKey, dict[str, Entry]] = defaultdict(dict)
    doubled = set()
    for benchmark, rows in entries.items():
        for row in rows:
            if row.reason is not None:
                continue
            key = judge_key(row)
            if other := judges[key].get(benchmark):
                doubled.add(key)
            # Never the better of the two, or submitting often would buy a rank.
            judges[key][benchmark] = max(row, other, key=_recency) if other else row
    return judges, doubled


def judge_key(row: Entry) -> JudgeKey:
    # The owner tells a paper's judge from ours, and its id is older than its label.
    realization = plain_name(row.judge.realization) if row.is_from_paper else row.judge.realization or ""
    return _model_id(row.judge.model or row.judge.name), realization, _owner(row)


def judge_id(key: JudgeKey) -> str:
    digest = hashlib.sha256("\0".join(key).encode()).hexdigest()[:10]
    return f"{slug(f'{key[0]} {key[1]}')[:48].strip('-') or 'judge'}-{digest}"


def _owner(row: Entry) -> str:
    """An owner key from a row's published fields. Without a signed-in submitter, it is the submission's id."""
    if row.origin == "imported":
        return "imported"
    return f"user {row.submitter.lower()}" if row.submitter else f"submission {row.submission}"


def _recency(row: Entry) -> tuple[str, str, str]:
    """Within a day the order is arbitrary, but the same on every benchmark."""
    return row.date or "", row.submission or "", row.judge.name


def _total_usage(rows: Sequence[Entry]) -> Usage | None:
    """Only the cost, and only if every row has one."""
    usages = [usage for row in rows if (usage := row.judge.usage) and usage.cost is not None]
    if len(usages) < len(rows):
        return None
    self_reported = any(usage.self_reported for usage in usages)
    cost = sum(usage.cost or 0 for usage in usages)
    unshared = sum((usage.cost or 0) * usage.sharing for usage in usages)
    return Usage(cost=cost, sharing=unshared / cost if cost else 1, self_reported=self_reported)
