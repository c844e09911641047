"""One judge's figures for each value of a column, and where its mistakes gather."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import scipy
from pydantic import BaseModel

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import clean, counted, fold, letters_and_digits, listed, quoted
from evaluator.core.options import option
from evaluator.core.results import Estimate, figure_fields, format_estimate
from evaluator.core.scores import Scores
from evaluator.core.slices import Slice, Values
from evaluator.reading.columns import Vocabulary
from evaluator.stats.arrays import Bools, Floats

MAX_VALUES = 20
RANGES = 4  # into which a column of many numbers is cut
FEW_LABELS = 30
MAX_SHOWN = 40  # characters of a value
BY_CHANCE = 0.01
BLANK = "(blank)"
FIGURES = {
    "agreement.false_pass": ("False passes", ".0%"),
    "agreement.false_fail": ("False fails", ".0%"),
    "agreement.auc": ("AUC", ".3f"),
    "agreement.kappa": ("Kappa", ".3f"),
    "agreement.spearman": ("Spearman", ".3f"),
    "agreement.pair_accuracy": ("Pair accuracy", ".1%"),
    "mean_score": ("Its mean score", ".4g"),
    "mean_label": ("People's mean", ".3g"),
    "accuracy": ("Accuracy", ".1%"),
    "strict_accuracy": ("Strict accuracy", ".1%"),
}
# What the mistakes behind a figure are called, and the cases in which one can be made.
MISTAKES = {
    "agreement.false_pass": ("false passes", "responses that people failed"),
    "agreement.false_fail": ("false fails", "responses that people passed"),
    "accuracy": ("wrong pairs", "pairs"),
}


class Breakdown(BaseModel, frozen=True):
    """`findings` say where each kind of mistake gathers. The terminal and the pages show `headings` and `rows`."""

    judge: str
    column: str
    values: list[Slice]
    findings: list[str]
    notes: list[str]

    @property
    def title(self) -> str:
        return f"{self.judge}, by {self.column}"

    @property
    def headings(self) -> list[str]:
        return [self.column, "Labels", *(FIGURES[name][0] for name in self._shown)]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [_short(each.value), _labels(each), *(_cell(each, name) for name in self._shown)] for each in self.values
        ]

    @property
    def _shown(self) -> list[str]:
        return [name for name in FIGURES if any(each.figures.get(name) for each in self.values)]

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for each in self.values:
            row: dict[str, object] = {"judge": self.judge, **each.model_dump(include={"value", "labels", "scored"})}
            for name, figure in each.figures.items():
                ends = (figure.value, figure.low, figure.high) if figure else (None,) * 3
                row |= zip(figure_fields(name), np.array(ends, float), strict=True)
            rows.append(
                row | {MISTAKES[name][0].replace(" ", "_"): each.mistakes[name].count for name in each.mistakes}
            )
        return pd.DataFrame(rows)


def break_down(benchmark: Benchmark, scores: Scores, column: str, items: Bools | None = None) -> Breakdown:
    """`items` chooses among the benchmark's instructions or pairs. By default all count."""
    parts, notes = split_by(benchmark, column, items)
    measured, remarks = benchmark.measure_slices(scores, list(parts.values()))
    slices = [each.model_copy(update={"value": value}) for value, each in zip(parts, measured, strict=True)]
    findings = [finding for name in MISTAKES if (finding := _finding(slices, name))]
    notes = [*notes, *remarks, *_cautions(slices)]
    return Breakdown(judge=scores.judge.label, column=clean(column), values=slices, findings=findings, notes=notes)


def split_by(benchmark: Benchmark, column: str, items: Bools | None = None) -> tuple[dict[str, Bools], list[str]]:
    """The labels that each value has, and notes. It needs no scores, so it can refuse a column before any paid call."""
    labelled = benchmark.labelled()
    texts = np.array([clean(text) for text in _column(benchmark, column)[labelled]], object)
    names, notes = _grouped(texts, column)  # on all labels, so that every choice of items has the same groups
    values = np.full(labelled.shape, None, object)
    values[labelled] = names
    if items is not None:
        values[~items] = None
    return {name: inside for name in _in_order(names) if (inside := values == name).any()}, notes


def _column(benchmark: Benchmark, header: str) -> Values:
    columns, key = benchmark.columns, letters_and_digits(header)
    aliases = {name: name for name in columns} | (benchmark.manifest.aliases or {})
    alike = [name for alias, name in aliases.items() if letters_and_digits(alias) == key and name in columns]
    if not alike and "system" in columns and Vocabulary().names("system", [header]):
        alike = ["system"]
    if header in columns or len(set(alike)) == 1:
        return benchmark.column(header if header in columns else alike[0])
    choices = f"Choose one of {listed(map(quoted, columns), len(columns), most=30)}." if columns else "It has none."
    dropped = f" {benchmark.dropped_columns} To add one, create it again." if benchmark.has_own_labels else ""
    raise InputError(f"{benchmark.title} has no column {quoted(header)} for {option('by')}. {choices}{dropped}")


def _grouped(texts: Values, column: str) -> tuple[Values, list[str]]:
    """Each label's group. Values that differ only in case are one, under the commonest spelling."""
    spellings: dict[str, str] = {}
    names = {text: spellings.setdefault(fold(text), text) for text, _ in Counter(texts).most_common()}
    found, filled = np.array([names[text] or BLANK for text in texts], object), texts != ""
    sizes = Counter(found[filled])
    if len(sizes) <= MAX_VALUES:
        return found, []
    many = f"The column {quoted(column)} has {len(sizes):,} values"
    if np.isfinite(numbers := _numbers(texts[filled])).all():
        ranges = np.searchsorted(np.quantile(numbers, np.arange(1, RANGES) / RANGES), numbers)
        for at in np.unique(ranges):
            inside, own = np.flatnonzero(filled)[ranges == at], numbers[ranges == at]
            found[inside] = " to ".join(dict.fromkeys(texts[inside[[own.argmin(), own.argmax()]]]))
        return found, [f"{many}, so they are cut into ranges."]
    kept = {name for name, size in sizes.most_common(MAX_VALUES - 1) if size > 2}
    if not kept:
        raise InputError(f"{many}, and none has three labels. Give {option('by')} a column of kinds, such as a topic.")
    found[filled & np.array([name not in kept for name in found])] = f"({len(sizes) - len(kept):,} other values)"
    return found, [f"{many}, so all but the {len(kept)} commonest are counted together."]


def _numbers(texts: Sequence[str] | Values) -> Floats:
    return pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(float)


def _in_order(names: Values) -> list[str]:
    """Numbers and ranges in their order, other values by size, and the pooled and blank ones last."""
    sizes = Counter(names)
    starts = dict(
        zip(sizes, np.nan_to_num(_numbers([name.split(" to ")[0] for name in sizes]), nan=np.inf), strict=True)
    )
    return sorted(
        sizes, key=lambda name: (name == BLANK, name.endswith(" other values)"), starts[name], -sizes[name], name)
    )


def _finding(slices: Sequence[Slice], figure: str) -> str | None:
    """Names the value whose share of these mistakes chance explains worst, by Fisher's and Bonferroni's rules."""
    tallies = {each.value: tally for each in slices if (tally := each.mistakes.get(figure)) and tally.of}
    total, cases = sum(each.count for each in tallies.values()), sum(each.of for each in tallies.values())
    if len(tallies) < 2 or total < 2:
        return None
    chances = {name: scipy.stats.hypergeom.sf(each.count - 1, cases, total, each.of) for name, each in tallies.items()}
    value = min(chances, key=chances.__getitem__)
    mistakes, among = MISTAKES[figure]
    if chances[value] * len(tallies) >= BY_CHANCE:
        return f"No value clearly has more than its share of the {total:,} {mistakes}."
    tally = tallies[value]
    return (
        f"{tally.count:,} of the {total:,} {mistakes} are in {quoted(value)}, "
        f"which has {tally.of:,} of the {cases:,} {among}."
    )


def _cautions(slices: Sequence[Slice]) -> Iterator[str]:
    def named(chosen: list[Slice]) -> str:
        return listed((quoted(each.value) for each in chosen), len(chosen), most=5)

    for figure, verdict in (("agreement.false_pass", "failed"), ("agreement.false_fail", "passed")):
        if lacking := [each for each in slices if each.scored and figure in each.mistakes and not each.figures[figure]]:
            absent = f"AUC, kappa or rate of {MISTAKES[figure][0]}"
            yield f"People {verdict} no scored response in {named(lacking)}, so there is no {absent} there."
    if few := [each for each in slices if each.scored < FEW_LABELS]:
        yield f"With under {counted(FEW_LABELS, 'scored label')}, the figures are rough for {named(few)}."


def _short(value: str) -> str:
    return value if len(value) <= MAX_SHOWN else f"{value[: MAX_SHOWN - 3]}..."


def _labels(part: Slice) -> str:
    return f"{part.labels:,}" + (f" ({part.scored:,} scored)" if part.scored < part.labels else "")


def _cell(part: Slice, name: str) -> str:
    figure: Estimate | None = part.figures.get(name)
    shown = format_estimate(figure, FIGURES[name][1], missing="–")
    tally = part.mistakes.get(name) if figure and name != "accuracy" else None
    return f"{tally.count:,} of {tally.of:,}: {shown}" if tally else shown
