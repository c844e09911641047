"""Each field of a result's row, declared once.

The JSON reports, the frames, the OpenAPI schemas, the dataset's tables and card, the downloads and the site's columns
all follow from `FIELDS`. The figures are not listed here, since each benchmark has its own.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from operator import attrgetter
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args

import pandas as pd
import pydantic

from evaluator.analysis.comparisons import cost_per_thousand
from evaluator.core.options import with_words
from evaluator.core.realizations import family
from evaluator.core.results import ERROR_RATES, Counts, EarlierResult, Estimate, Result, figure_fields
from evaluator.core.scores import Usage

Origin = Literal["run", "uploaded", "imported", "baseline", "reported"]
ORIGINS = {
    "run": ("Run here", "The board called the judge's endpoint and scored its replies."),
    "uploaded": ("Self-reported", "A submitter uploaded these scores. The board did not see how they were made."),
    "imported": ("Imported", "Scores that the authors released, evaluated here."),
    "baseline": ("Baseline", "A simple rule that the board evaluates, for comparison."),
    "reported": ("Reported", "A figure copied from the paper. It was not measured here."),
}
OVERALL_FIGURES = ("score", "tau", "pair_accuracy", "accuracy")


class Target(Flag):
    """Where rows are written. Only the first two take plain results; the others take a board's entries."""

    REPORT = auto()  # `evaluate --json` and `Report.to_dict`
    FRAME = auto()  # `Report.to_frame`
    JUDGE_JSON = auto()
    BOARD_JSON = auto()
    OVERALL_JSON = auto()
    DATASET = auto()
    DOWNLOAD = auto()  # CSV and Parquet

    JSON = REPORT | JUDGE_JSON | BOARD_JSON
    TABLES = FRAME | DATASET | DOWNLOAD
    BOARD = JUDGE_JSON | BOARD_JSON | DATASET | DOWNLOAD
    EVERYWHERE = JSON | TABLES


class Context(NamedTuple):
    """What a row's fields need to know of its table."""

    metric: str  # the figure that ranks
    responses: int | None = None  # how many a full run judges
    beats_floor: Callable[[Any], bool | None] = lambda _: None


Getter = Callable[[Any, Context], Any]


@dataclass(frozen=True)
class Field:
    name: str
    type: Any
    description: str
    targets: Target = Target.EVERYWHERE
    source: str | Getter = ""  # a function, or a dotted attribute of the result; by default, the one called `name`
    title: str = ""  # with a title, the site's table offers it as a column
    form: str | Mapping[Any, str] = ""  # for that column: a format spec, or the text for each value
    recomputed: bool = False  # `verify` compares it, so every release's tables must have it, with the same value

    def value(self, result: Result, context: Context) -> Any:
        return self.source(result, context) if callable(self.source) else attrgetter(self.source or self.name)(result)

    @property
    def dtype(self) -> str:
        """Its column's type, which does not depend on which values are blank."""
        kind = get_args(self.type)[0] if isinstance(self.type, UnionType) else self.type
        return {bool: "boolean", int: "Int64", float: "float64"}.get(kind, "str")


def _standing(part: str) -> Getter:
    return lambda result, context: getattr(result.standing(context.metric), part)


def _rank_range(result: Result, context: Context) -> list[int | None] | None:
    _, best, worst = result.standing(context.metric)
    return None if best is None else [best, worst]


def _cost(result: Result, context: Context) -> float | None:
    return cost_per_thousand(result, context.responses) if context.responses else None


def _cost_self_reported(result: Result, context: Context) -> bool | None:
    usage = result.judge.usage
    return usage.self_reported if usage and _cost(result, context) is not None else None


def _caveats_as_text(result: Result, _: Context) -> str | None:
    return " ".join(f"{path}: {caveat}" for path, caveat in result.caveats.items()) or None


_BEFORE_FIGURES = (
    Field(
        "id",
        str,
        "Names the row in addresses and in the dataset's other tables.",
        Target.BOARD | Target.OVERALL_JSON,
        recomputed=True,
    ),
    Field(
        "rank",
        int | None,
        "Its place among the ranked judges, whatever the filters. "
        "Partial, example, reported and baseline rows take none.",
        Target.EVERYWHERE | Target.OVERALL_JSON,
        _standing("rank"),
        title="Rank",
        recomputed=True,
    ),
    Field(
        "rank_range",
        tuple[int, int] | None,
        "The ranks that it could hold, given the uncertainty.",
        Target.JSON | Target.OVERALL_JSON,
        _rank_range,
    ),
    Field("rank_best", int | None, "The best rank it could hold.", Target.TABLES, _standing("best"), recomputed=True),
    Field("rank_worst", int | None, "The worst it could hold.", Target.TABLES, _standing("worst"), recomputed=True),
    Field(
        "name",
        str,
        "The model or tool that scored.",
        Target.EVERYWHERE | Target.OVERALL_JSON,
        "judge.name",
        title="Judge",
        recomputed=True,
    ),
    Field(
        "model_id",
        str,
        "The same for every row of one model.",
        Target.EVERYWHERE | Target.OVERALL_JSON,
        "judge.model_id",
        recomputed=True,
    ),
    Field(
        "realization",
        str | None,
        "How the model was asked: numeric (0 to 100), likert (five words), pass_fail (one of the two), "
        "token_probs (its probability of yes), anchor (against one fixed system), reward (a reward model's output), "
        "or the name of the authors' own prompt. A paper's prompt of one of our kinds reads like authors' likert.",
        Target.EVERYWHERE | Target.OVERALL_JSON,
        "judge.realization",
        title="Realization",
        recomputed=True,
    ),
    Field("ranked", bool, "Whether it takes a rank.", source=lambda result, _: result.reason is None, recomputed=True),
    Field("reason", str | None, "Why it takes no rank.", recomputed=True),
    Field(
        "coverage",
        float | None,
        "The share of the benchmark that it judged.",
        title="Coverage",
        form=".1%",
        recomputed=True,
    ),
)
_AFTER_FIGURES = (
    Field(
        "origin",
        Origin,
        " ".join(f"{label}: {meaning}" for label, meaning in ORIGINS.values()),
        Target.BOARD,
        title="Origin",
        form={origin: label for origin, (label, _) in ORIGINS.items()},
        recomputed=True,
    ),
    Field(
        "family",
        str | None,
        "Prompted, fine-tuned for judging, several agents, or a reward model.",
        Target.BOARD,
        lambda entry, _: family(entry.judge.realization),
        title="Family",
    ),
    Field(
        "size",
        float | None,
        "Billions of parameters, as declared, as published or as the name says.",
        Target.BOARD,
        "judge.size",
        title="Size (B)",
        form="g",
    ),
    Field(
        "open_weights",
        bool | None,
        "Whether the model's weights can be downloaded, where known.",
        Target.BOARD,
        "judge.open_weights",
        title="Weights",
        form={True: "open", False: "closed"},
    ),
    Field(
        "year",
        int | None,
        "When the model was first released. Known for a paper's model whose name fixes it, and from a roster's router.",
        Target.BOARD,
        title="Year",
    ),
    Field("licence", str | None, "The model's licence, where known.", Target.BOARD, title="Licence"),
    Field("link", str | None, "A page about the model.", Target.BOARD),
    Field(
        "submitter",
        str | None,
        "The Hub user who owns the row, if one does.",
        Target.BOARD,
        "hub_user",
        title="Submitter",
        recomputed=True,
    ),
    Field(
        "by_board",
        bool,
        "Whether the board chose and ran it itself, from its roster of models.",
        Target.BOARD | Target.OVERALL_JSON,
    ),
    Field(
        "retired",
        str | None,
        "The day on which the roster's server stopped listing its model. It keeps its rank, and is never recommended.",
        Target.BOARD | Target.OVERALL_JSON,
    ),
    Field("date", str | None, "The day on which it was submitted.", Target.BOARD),
    Field("note", str | None, "The submitter's own note.", Target.BOARD & Target.JSON),
    Field(
        "cost_per_thousand",
        float | None,
        "US dollars to judge a thousand responses, at the run's prices.",
        Target.BOARD & ~Target.JUDGE_JSON,
        _cost,
        title="Cost per 1,000",
    ),
    Field(
        "cost_self_reported",
        bool | None,
        "Whether the cost comes from the submitter's file, so that the board did not count the tokens itself.",
        Target.BOARD & ~Target.JUDGE_JSON,
        _cost_self_reported,
    ),
    Field(
        "usage",
        Usage | None,
        "The calls, tokens and cost of its run.",
        Target.JSON,
        lambda result, _: result.judge.usage and result.judge.usage.model_dump(),
    ),
    Field(
        "beats_floor",
        bool | None,
        "Whether it is shown to beat the floor; null where nothing is said.",
        Target.BOARD_JSON | Target.DOWNLOAD,
        lambda entry, context: context.beats_floor(entry),
    ),
    Field(
        "notes",
        list[str],
        "Remarks on how its scores were read and measured.",
        Target.JSON,
        lambda result, _: [with_words(note) for note in (*result.judge.notes, *result.notes)],
    ),
    Field("caveats", dict[str, str], "Warnings, by the figure that each is about.", Target.BOARD & Target.JSON),
    Field(
        "caveats",
        str | None,
        "The warnings on its figures.",
        Target.BOARD & Target.TABLES,
        _caveats_as_text,
        recomputed=True,
    ),
    Field(
        "hidden",
        list[str],
        "Figures that are mostly noise. The site, CSV and Parquet leave them out.",
        Target.BOARD & Target.JSON,
        lambda entry, _: list(entry.hidden),
    ),
    Field("signature", str | None, "Names the benchmark's content and the method.", Target.JSON | Target.BOARD),
    Field("benchmark", str, "The benchmark's name.", Target.JUDGE_JSON),
    Field("template", str | None, "Its prompt template, if it has its own.", Target.JUDGE_JSON, "judge.template"),
    Field("sent", dict[str, str | float], "The settings that were sent with it.", Target.JUDGE_JSON, "judge.sent"),
    Field("history", list[EarlierResult], "The figures that the row had earlier, newest first.", Target.JUDGE_JSON),
    Field(
        "diagnostics",
        dict[str, Any],
        "What its page plots. The contents may change in any release.",
        Target.JUDGE_JSON,
        lambda entry, _: json.loads(entry.diagnostics_json),
    ),
)
FIELDS = _BEFORE_FIGURES + _AFTER_FIGURES


def fields_of(target: Target, among: Iterable[Field] = FIELDS) -> list[Field]:
    return [field for field in among if target in field.targets]


def json_rows(results: Iterable[Result], context: Context, target: Target) -> list[dict[str, Any]]:
    fields = fields_of(target)
    return [
        {field.name: field.value(result, context) for field in fields} | _nested_figures(result) for result in results
    ]


def _nested_figures(result: Result) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path, figure in result.figures.items():
        group, _, key = path.rpartition(".")
        holder = nested.setdefault(group, {}) if group else nested
        holder[key] = figure and figure.model_dump()
    if ERROR_RATES[0] in result.figures:  # its benchmark has them, even if they are undefined for this judge
        nested["counts"] = result.counts and result.counts.model_dump()
    return nested


def flat_figures(result: Result, hidden: Sequence[str] = ()) -> dict[str, float | None]:
    """Three columns for each figure, and the counts behind any error rates."""
    flat: dict[str, float | None] = {}
    for path, figure in result.figures.items():
        bounds = (figure.value, figure.low, figure.high) if figure and path not in hidden else (None, None, None)
        flat.update(zip(figure_fields(path), bounds, strict=True))
    if ERROR_RATES[0] in result.figures:
        flat |= result.counts.model_dump() if result.counts else dict.fromkeys(Counts.model_fields)
    return flat


def to_frame(results: Sequence[Result], context: Context, target: Target, like: Sequence[Result] = ()) -> pd.DataFrame:
    """A board's tables leave hidden figures blank. With no results, the figures' columns are those of `like`."""

    def columns(fields: Iterable[Field]) -> dict[str, pd.Series]:
        return {
            field.name: pd.Series([field.value(result, context) for result in results], dtype=field.dtype)
            for field in fields_of(target, fields)
        }

    rows = [flat_figures(each, each.hidden if target in Target.BOARD else ()) for each in results or like[:1]]
    figures = {
        str(name): column.astype("Int64" if name in Counts.model_fields else "float64")
        for name, column in pd.DataFrame(rows).head(len(results)).items()
    }
    return pd.DataFrame({**columns(_BEFORE_FIGURES), **figures, **columns(_AFTER_FIGURES)})


class Figures(pydantic.BaseModel, extra="allow"):
    """System ranking gives tau, decisiveness and bias; pairs give accuracy, strict_accuracy and categories.

    Labels of single responses give agreement, and that alone with one or two systems.
    """

    tau: dict[str, Estimate | None] = {}
    agreement: dict[str, Estimate | None] = {}
    counts: Counts | None = pydantic.Field(None, description="Its verdicts against people's, if both pass or fail.")
    decisiveness: Estimate | None = None
    bias: Estimate | None = None
    accuracy: Estimate | None = None
    strict_accuracy: Estimate | None = None
    categories: dict[str, Estimate | None] = {}


def row_model(name: str, target: Target, figures: type[pydantic.BaseModel] = Figures) -> type[pydantic.BaseModel]:
    """The schema of what `json_rows` gives."""
    fields: dict[str, Any] = {
        field.name: (field.type, pydantic.Field(description=field.description)) for field in fields_of(target)
    }
    return pydantic.create_model(name, __base__=figures, __doc__=figures.__doc__, **fields)
