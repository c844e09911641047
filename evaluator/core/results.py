"""What evaluation gives: frozen results that carry their signature, ranked, and stored with a row per judge."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, SkipValidation
from typing_extensions import TypedDict

from evaluator.core.diagnostics import Diagnostics
from evaluator.core.marks import LETTERS, Marks, sign_test_agrees
from evaluator.core.options import Note
from evaluator.core.scores import Judge
from evaluator.stats import resampling
from evaluator.stats.arrays import Bools, Floats, ratio

METHOD_VERSION = 4
BASELINE = "A baseline: a simple rule for comparison, which takes no rank."
ERROR_RATES = ("agreement.false_pass", "agreement.false_fail")  # lower is better, so they never rank a board
TIE = 1e-9
VECTORS = pa.list_(pa.float32())
RESAMPLED = "resampled."


class Estimate(BaseModel, frozen=True):
    """A figure with its 95% interval, where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


class Counts(BaseModel, frozen=True):
    """A judge's verdicts against people's. A false pass is a response that it passed and they failed."""

    true_passes: int
    false_passes: int
    true_fails: int
    false_fails: int


class EarlierResult(BaseModel, frozen=True):
    """What a board's row showed before its scores were replaced or measured again."""

    date: str | None = Field(description="The day from which the row had them; null if they came with the package.")
    replaced: str = Field(description="The day on which they were replaced.")
    figures: dict[str, Estimate] = Field(description="By path, as in tau.bradley_terry.")
    ranked: bool
    signature: str | None


def estimate(value: float, resampled: Floats | None = None) -> Estimate | None:
    if np.isnan(value):
        return None
    if resampled is not None and (bounds := resampling.interval(resampled)):
        return Estimate(value=value, low=bounds[0], high=bounds[1])
    return Estimate(value=value)


def format_interval(figure: Estimate | None, form: str, write: Callable[[float, str], str] = format) -> str:
    """As in "0.41 to 0.58", or empty if there is none. `write` formats each end."""
    if figure is None or figure.low is None or figure.high is None:
        return ""
    return f"{write(figure.low, form)} to {write(figure.high, form)}"


def format_estimate(figure: Estimate | None, form: str = ".3f", missing: str = "undefined") -> str:
    """As in "0.50 (0.41 to 0.58)"."""
    if figure is None:
        return missing
    interval = format_interval(figure, form)
    return f"{figure.value:{form}}" + (f" ({interval})" if interval else "")


def figure_fields(path: str) -> tuple[str, str, str]:
    """The columns of a flat table that hold a figure and the ends of its interval."""
    name = path.removeprefix("categories.").replace(".", "_")
    return name, f"{name}_low", f"{name}_high"


Verdict = Literal["gain", "loss", "unclear", "unknown"]


def verdict_of(low: float | None, high: float | None) -> Verdict:
    """Whether a difference's interval lies above zero, below it, or across it."""
    if low is None or high is None:
        return "unknown"
    return "gain" if low > 0 else "loss" if high < 0 else "unclear"


class Group(IntEnum):
    """Rows that cannot be compared are listed apart, in this order."""

    RANKED = 0
    UNRANKED = 1
    REPORTED = 2
    BASELINE = 3


class Standing(NamedTuple):
    rank: int | None = None
    best: int | None = None
    worst: int | None = None


class Profile(TypedDict, total=False):
    """The arrays that comparisons between judges need, so that they do not have to read the scores again."""

    strength: list[float | None]  # each system's Bradley-Terry strength
    bias: list[float | None]  # the judge's bias toward each system
    mean: list[float | None]  # each system's mean score, where there are too few for a tau


class Result(BaseModel, frozen=True, arbitrary_types_allowed=True):
    """One judge, measured. Figures are keyed by their path in the JSON report, as in `tau.mean`."""

    id: str = ""
    judge: Judge
    signature: str | None = None
    reason: str | None = None
    reported: bool = False
    notes: tuple[Note, ...] = ()
    coverage: float | None = None
    figures: dict[str, Estimate | None]
    counts: Counts | None = None
    marks: Marks | None = None
    caveats: dict[str, str] = {}
    hidden: tuple[str, ...] = ()
    standings: dict[str, Standing] = {}
    profile: Profile = {}
    system_scores: dict[str, list[float | None]] = {}  # by aggregation, in the order of the benchmark's systems
    resamples: SkipValidation[dict[str, Any]] = Field(default={}, exclude=True, repr=False)
    # Kept as text, since a board holds a thousand of these and a visitor opens one.
    diagnostics_json: str = Field(default="{}", exclude=True, repr=False)

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.model_validate_json(self.diagnostics_json)

    @property
    def display_label(self) -> str:
        """Names it where there is no room for a tag, as in a plot or a menu."""
        return self.judge.display_label

    @property
    def group(self) -> Group:
        if self.reason is None:
            return Group.RANKED
        return Group.REPORTED if self.reported else Group.UNRANKED

    def value(self, figure: str) -> float | None:
        found = self.figures.get(figure)
        return None if found is None else found.value

    def standing(self, metric: str) -> Standing:
        return self.standings.get(metric, Standing())


AnyResult = TypeVar("AnyResult", bound=Result)


def count_models(results: Iterable[Result]) -> int:
    """One model may have several rows, one for each way of asking it. A baseline is no model."""
    return len({result.judge.model_id for result in results if result.group != Group.BASELINE})


def beats(first: Sequence[Result], second: Sequence[Result], metric: str, judges: int) -> Bools:
    """[a, b] is true when a is clearly ahead of b in a table of so many ranked `judges`. All must have resamples."""
    gaps, deviations = _gaps(first, second, metric)
    ahead: Bools = gaps > TIE + resampling.critical_z(judges) * deviations
    paired = resampling.can_pair(resamples_of(first, metric), resamples_of(second, metric))
    return ahead & paired & sign_test_allows(first, second, metric)


def sign_test_allows(first: Sequence[Result], second: Sequence[Result], metric: str) -> Bools:
    """[a, b] is false where both judges' verdicts take two values, and the sign test does not put a ahead."""
    allowed = np.ones((len(first), len(second)), bool)
    rows, columns = ({at: each.marks for at, each in enumerate(side) if each.marks} for side in (first, second))
    if metric in LETTERS and rows and columns:
        gaps, deviations = _gaps([first[at] for at in rows], [second[at] for at in columns], metric)
        noise = ratio(deviations, np.abs(gaps))
        allowed[np.ix_([*rows], [*columns])] = sign_test_agrees([*rows.values()], [*columns.values()], metric, noise)
    return allowed


def resamples_of(results: Sequence[Result], metric: str) -> Floats:
    return np.array([result.resamples[metric] for result in results])


def _gaps(first: Sequence[Result], second: Sequence[Result], metric: str) -> tuple[Floats, Floats]:
    """[a, b] is a's figure less b's, and the deviation of that."""
    mine, theirs = (np.array([each.value(metric) for each in side], float) for side in (first, second))
    deviations = resampling.paired_deviations(resamples_of(first, metric), resamples_of(second, metric))
    return mine[:, None] - theirs, deviations


def with_standings(results: Sequence[AnyResult], metrics: Sequence[str]) -> list[AnyResult]:
    """The results with a rank and rank range under each metric, best first by the first, unranked ones last."""
    standings: list[dict[str, Standing]] = [{} for _ in results]
    for metric in metrics:
        ranked = [at for at, each in enumerate(results) if each.reason is None and each.value(metric) is not None]
        ranks = resampling.competition_ranks(np.array([results[at].value(metric) for at in ranked], float))
        for at, rank in zip(ranked, ranks.tolist(), strict=True):
            standings[at][metric] = Standing(rank)
        if sampled := [at for at in ranked if metric in results[at].resamples]:
            tested = [results[at] for at in sampled]
            resampled = resamples_of(tested, metric)
            rows = np.searchsorted(ranked, sampled)
            among = np.ix_(rows, rows)
            # Untested is not tied: two judges whose difference has no interval stay in the order of their figures.
            ahead = ranks[:, None] < ranks
            ahead[among] = np.where(
                resampling.can_pair(resampled, resampled), beats(tested, tested, metric, len(ranked)), ahead[among]
            )
            losses, wins = ahead.sum(axis=0)[rows].tolist(), ahead.sum(axis=1)[rows].tolist()
            for at, lost, won in zip(sampled, losses, wins, strict=True):
                standings[at][metric] = Standing(standings[at][metric].rank, 1 + lost, len(ranked) - won)

    def position(result: Result) -> tuple[int, float, str, str]:
        value, judge = result.value(metrics[0]), result.judge
        return result.group, np.inf if value is None else -value, judge.name, judge.realization or ""

    placed = (each.model_copy(update={"standings": found}) for each, found in zip(results, standings, strict=True))
    return sorted(placed, key=position)


def result_columns(results: Sequence[Result], metrics: Sequence[str]) -> dict[str, pa.Array]:
    columns = {
        "id": pa.array([result.id for result in results], pa.string()),
        "result": pa.array([result.model_dump_json(exclude_defaults=True) for result in results], pa.string()),
        "diagnostics": pa.array([result.diagnostics_json for result in results], pa.string()),
    }
    for metric in metrics:
        columns[RESAMPLED + metric] = pa.array([result.resamples.get(metric) for result in results], VECTORS)
    return columns


def results_from(table: pa.Table, kind: type[AnyResult]) -> list[AnyResult]:
    resampled = {
        name.removeprefix(RESAMPLED): vectors(table[name]) for name in table.column_names if name.startswith(RESAMPLED)
    }
    rows = zip(table["result"].to_pylist(), table["diagnostics"].to_pylist(), strict=True)
    results = []
    for row, (document, diagnostics) in enumerate(rows):
        resamples = {metric: column[row] for metric, column in resampled.items() if column[row] is not None}
        result = kind.model_validate_json(document)
        results.append(result.model_copy(update={"diagnostics_json": diagnostics, "resamples": resamples}))
    return results


def vectors(column: pa.ChunkedArray) -> list[Floats | None]:
    return [np.array(each.values) if each.is_valid else None for each in column]
