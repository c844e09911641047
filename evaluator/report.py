"""Measured judges, and what one can ask of them."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import pandas as pd

from evaluator.analysis.breakdown import Breakdown, break_down
from evaluator.analysis.changes import DIFFERENCE_COLUMNS, Change, changes, version_labels, versions
from evaluator.analysis.overall import place_among_shipped
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.core.errors import InputError
from evaluator.core.options import with_arguments
from evaluator.core.results import (
    BASELINE,
    ERROR_RATES,
    Result,
    format_estimate,
    with_standings,
)
from evaluator.core.scores import Scores
from evaluator.pairs.data import PairsData
from evaluator.pairs.mistakes import WrongPairs, wrong_pairs
from evaluator.ranking.benchmark import RankingBenchmark, is_system_ranking
from evaluator.ranking.figures import TAU_METRICS
from evaluator.ranking.measure import BLANKS_LIMIT
from evaluator.ranking.mistakes import Revision, reasons_of, revision
from evaluator.rows import Context, Target, json_rows, to_frame
from evaluator.sources.catalog import public_benchmark

Reasons = dict[str, dict[tuple[str, str], str]]  # by a result's id, and then by instruction and system


class Against(NamedTuple):
    """Judges against their earlier versions: figure by figure, and response by response."""

    changes: list[Change]
    revisions: list[Revision]


def measure_all(benchmark: Benchmark, judges: Sequence[Scores], *, diagnose: bool) -> list[Result]:
    results = []
    for result_id, scores in _by_id(judges).items():
        result = benchmark.measure(scores, diagnose=diagnose)
        notes = (*result.notes, *_notes_on_blanks(benchmark, scores, result))
        results.append(result.model_copy(update={"id": result_id, "notes": notes}))
    return with_standings(results, benchmark.metrics)


def _by_id(judges: Sequence[Scores]) -> dict[str, Scores]:
    return {f"judge-{number}": scores for number, scores in enumerate(judges, 1)}


def given_reasons(benchmark: Benchmark, judges: Sequence[Scores]) -> Reasons:
    """Why the judges scored as they did. Reasons stay out of results, which a board may publish."""
    if not isinstance(benchmark, RankingBenchmark):
        return {}
    return {result_id: reasons_of(benchmark, scores) for result_id, scores in _by_id(judges).items()}


def pairs_to_quote(benchmark: Benchmark, judges: Sequence[Scores]) -> dict[str, WrongPairs]:
    """By a result's id. They stay out of results too. Texts without a licence are not quoted."""
    if not isinstance(benchmark, PairsData) or benchmark.text_urls:
        return {}
    return {result_id: wrong_pairs(benchmark, scores) for result_id, scores in _by_id(judges).items()}


def breakdowns_by(
    benchmark: Benchmark, judges: Sequence[Scores], results: Sequence[Result], column: str | None
) -> list[Breakdown]:
    """In the order of the `results` that `measure_all` gave for `judges`. Empty without a column."""
    return [] if column is None else [break_down(benchmark, _by_id(judges)[each.id], column) for each in results]


def against_earlier(
    benchmark: Benchmark, judges: Sequence[Scores], results: Sequence[Result], earlier: Sequence[Scores]
) -> Against:
    """`results` are what `measure_all` gave for `judges`."""
    before = measure_all(benchmark, earlier, diagnose=False)
    revisions = []
    if isinstance(benchmark, RankingBenchmark):
        for new, old in versions(results, before):
            if found := revision(benchmark, _by_id(judges)[new.id], _by_id(earlier)[old.id]):
                label, earlier_label = version_labels(new.judge, old.judge)
                revisions.append(found.model_copy(update={"judge": label, "earlier": earlier_label}))
    return Against(changes(results, before, benchmark.metrics), revisions)


def _notes_on_blanks(benchmark: Benchmark, scores: Scores, result: Result) -> list[str]:
    """Warns of blanks that a board would hold for review, before the scores are uploaded."""
    if not is_system_ranking(benchmark) or public_benchmark(benchmark) is None:
        return []
    if (blanks := benchmark.excess_blanks(scores)) is None:
        return []
    rule = f"A board holds an upload for its operator if it would be ranked and leaves {BLANKS_LIMIT}."
    return [rule if result.reason else f"It leaves {blanks}. {rule}"]


def length_baseline(benchmark: Benchmark) -> Result | None:
    """What counting characters achieves, where the benchmark knows its responses' lengths."""
    for scores in benchmark.baselines():
        if scores.judge.name == "Length":
            return benchmark.measure(scores, diagnose=False).model_copy(update={"reason": BASELINE})
    return None


def json_report(
    benchmark: Benchmark, results: Sequence[Result], breakdowns: Sequence[Breakdown] = ()
) -> dict[str, Any]:
    rows = json_rows(results, Context(benchmark.metrics[0]), Target.REPORT)
    judges = [
        row | {"among_shipped": _among_shipped(benchmark, result)} for row, result in zip(rows, results, strict=True)
    ]
    return {
        "benchmark": benchmark.name,
        "signature": benchmark.signature(),
        "metric": benchmark.metrics[0],
        **raters_json(benchmark.manifest),
        "judges": judges,
        **({"by": [each.model_dump() for each in breakdowns]} if breakdowns else {}),
    }


def raters_json(manifest: Manifest) -> dict[str, Any]:
    """The agreement among raters. It is empty unless some responses had several raters."""
    if manifest.rater_agreement is None:
        return {}
    return {"raters": {"count": manifest.raters, "alpha": manifest.rater_agreement}}


def raters_in_words(manifest: Manifest) -> str | None:
    if manifest.rater_agreement is None:
        return None
    return (
        f"The raters agree with each other at a Krippendorff's alpha of {manifest.rater_agreement:.3f}, "
        "where 1 is always and 0 is chance."
    )


def _among_shipped(benchmark: Benchmark, result: Result) -> dict[str, Any] | None:
    if (place := place_among_shipped(benchmark, result)) is None:
        return None
    (rank, best, worst), count = place
    return {"rank": rank, "rank_range": None if best is None else [best, worst], "of": count}


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The judges of one benchmark, best first. A notebook shows it as a table.

    Attributes:
        benchmark: The benchmark's name.
        signature: Names the benchmark's content and the method. Equal scores and signatures give equal figures.
        notes: Which files were read for the benchmark, and which were left out.
    """

    benchmark: str
    signature: str
    _benchmark: Benchmark
    _scores: tuple[Scores, ...]
    _results: tuple[Result, ...]
    notes: tuple[str, ...] = ()
    _breakdowns: tuple[Breakdown, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Returns what `judgeboard evaluate` prints as JSON: the benchmark, signature, ranking metric and judges."""
        return json_report(self._benchmark, self._results, self._breakdowns)

    def to_frame(self) -> pd.DataFrame:
        """Returns one row per judge, with its name, rank, and each figure with the two ends of its interval."""
        return to_frame(self._results, Context(self._benchmark.metrics[0]), Target.FRAME)

    def breakdown(self) -> pd.DataFrame:
        """Returns one row per judge and value of the column `by`, with its labels, figures and mistakes."""
        if not self._breakdowns:
            raise InputError("This report has no breakdown. Name a column, as in evaluate(..., by='topic').")
        return pd.concat([each.to_frame() for each in self._breakdowns], ignore_index=True)

    def system_scores(self) -> pd.DataFrame:
        """Returns one row per judge and system, with its score under each aggregation and its human value."""
        if not is_system_ranking(ranking := self._benchmark):
            raise InputError(f"{self.benchmark} ranks no systems. Choose a system-ranking benchmark.")
        tables = [
            pd.DataFrame({"name": result.judge.name, "realization": result.judge.realization, **table})
            for result in self._results
            if (table := ranking.system_table(result)) is not None
        ]
        human = ranking.gold_table().set_index("system")["score"].rename("human")
        return pd.concat(tables, ignore_index=True).join(human, on="system")

    def against(self, earlier: "Report") -> pd.DataFrame:
        """Compares each judge with its earlier version.

        Args:
            earlier: A Report of the same benchmark. If it has several judges, they are matched by name.

        Returns:
            One row per judge and metric, with the paired difference, its interval and a verdict.
        """
        if not isinstance(earlier, Report) or earlier.signature != self.signature:
            raise InputError(f"Only two reports of one benchmark compare. Pass evaluate(..., {self.benchmark!r}).")
        found = changes(self._results, earlier._results, self._benchmark.metrics)
        return pd.DataFrame([change.to_row() for change in found]).astype(dict.fromkeys(DIFFERENCE_COLUMNS, float))

    def to_html(self) -> str:
        """Returns the text of one HTML file that opens offline, with every page of the site for these judges."""
        write = entry_points(group="judgeboard.reports")["html"].load()
        benchmark, judges = self._benchmark, self._scores
        quoted = {"reasons": given_reasons(benchmark, judges), "wrong_pairs": pairs_to_quote(benchmark, judges)}
        return str(
            write(benchmark, measure_all(benchmark, judges, diagnose=True), breakdowns=self._breakdowns, **quoted)
        )

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join([title, table.to_string(index=False), *remarks]) for title, table, remarks in self._sections()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p><b>{html.escape(title)}</b></p>{table.to_html(index=False)}"
            + "".join(f"<p><small>{html.escape(remark)}</small></p>" for remark in remarks)
            for title, table, remarks in self._sections()
        )

    def _sections(self) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
        yield f"Judges on {self.benchmark}", self._summary(), self._remarks()
        for each in self._breakdowns:
            yield each.title, pd.DataFrame(each.rows, columns=each.headings), [*each.findings, *each.notes]

    def _remarks(self) -> list[str]:
        return [
            *filter(None, [raters_in_words(self._benchmark.manifest)]),
            *self.notes,
            *map(with_arguments, remarks_on(self._results)),
        ]

    def _summary(self) -> pd.DataFrame:
        rows = []
        figures = [
            name for name in headline_figures(self._benchmark) if any(each.figures.get(name) for each in self._results)
        ]
        for result in filter(None, (*self._results, length_baseline(self._benchmark))):
            rank, best, worst = result.standing(self._benchmark.metrics[0])
            row = {
                "rank": f"{rank or ''}" + (f" ({best}–{worst})" if best != worst else ""),
                "judge": result.judge.label + (" (baseline)" if result.reason == BASELINE else ""),
            }
            rows.append(row | {name: format_estimate(result.figures.get(name), missing="") for name in figures})
        return pd.DataFrame(rows)


def remarks_on(results: Sequence[Result]) -> list[str]:
    """Each reason and note once, with the judges that it is about unless it is about them all."""
    remarks: dict[str, list[str]] = {}
    for result in results:
        for remark in filter(None, (result.reason, *result.judge.notes, *result.notes)):
            remarks.setdefault(remark, []).append(result.judge.label)
    return [remark if len(who) == len(results) else f"{', '.join(who)}: {remark}" for remark, who in remarks.items()]


def headline_metrics(benchmark: Benchmark) -> list[str]:
    """The benchmark's metrics, with only the first of the four taus."""
    return [metric for metric in benchmark.metrics if metric not in TAU_METRICS[1:]]


def headline_figures(benchmark: Benchmark) -> list[str]:
    return [*headline_metrics(benchmark), *(ERROR_RATES if benchmark.manifest.pass_fail else ())]


def changes_by_judge(benchmark: Benchmark, found: Sequence[Change]) -> dict[tuple[str, str, str | None], list[Change]]:
    """The changes in the headline figures, by judge, earlier judge and caveat.

    A figure that does not apply to both judges is left out, unless it is the one that ranks.
    """
    groups: dict[tuple[str, str, str | None], list[Change]] = {}
    for change in found:
        if change.metric in headline_figures(benchmark) and (
            change.difference or change.metric == benchmark.metrics[0]
        ):
            groups.setdefault((change.judge, change.earlier, change.caveat), []).append(change)
    return groups
