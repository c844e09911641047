"""The choosing part and the held-out part of a benchmark's labels, and a judge's figure on each.

Whatever a judge leaves unscored counts as wrong, so that no candidate gains by skipping the hard responses.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.split import is_held_out, read_split
from evaluator.core.errors import InputError
from evaluator.core.marks import RIGHT_ONCE, RIGHT_TWICE, WRONG, Marks
from evaluator.core.names import counted, fold
from evaluator.core.results import Estimate, Result
from evaluator.core.scores import Scores
from evaluator.pairs.data import METRICS, PairsData
from evaluator.ranking.agreement import MIN_INSTRUCTIONS, PassFail
from evaluator.ranking.data import RankingData
from evaluator.ranking.figures import AUC, PAIR_ACCURACY, SPEARMAN, TAU_METRICS
from evaluator.ranking.marks import marks_against
from evaluator.stats import agreement, pass_fail, resampling, small_samples
from evaluator.stats.aggregation import each_once
from evaluator.stats.arrays import Bools, Floats, Ints, ratio

MIN_LABELS = 50


@dataclass(frozen=True)
class Part(ABC):
    """Some of a benchmark's items. Its methods take scores in the shape of the whole benchmark."""

    metric: str
    rows: Ints  # the positions of its items
    groups: Ints  # of each item, numbered from 0. One that stands alone has a number to itself
    labels: Floats

    def among(self, chosen: Bools) -> Self:
        groups = np.unique(self.groups[chosen], return_inverse=True)[1]
        return replace(self, rows=self.rows[chosen], groups=groups, labels=self.labels[chosen])

    @property
    def size(self) -> int:
        return int((~np.isnan(self.labels)).sum())

    @property
    def units(self) -> int:
        """How many independent groups it has."""
        return len(np.unique(self.groups))

    def value(self, scores: Scores) -> float:
        """The figure alone, which is quick."""
        return float(self._figures(scores, each_once(self.labels))[0])

    def _drawn(self, scores: Scores) -> Floats:
        """The figure, followed by its resamples."""
        counts = resampling.item_counts(len(self.rows), self.groups)
        return self._figures(scores, np.vstack([each_once(self.labels), counts]))

    def _result(self, scores: Scores, drawn: Floats, bounds: pass_fail.Bounds, marks: Marks | None) -> Result:
        return Result(
            judge=scores.judge,
            figures={self.metric: Estimate(value=drawn[0], low=bounds[0], high=bounds[1])},
            coverage=1 - self.unscored(scores).sum() / self.size,
            marks=marks,
            resamples={self.metric: drawn[1:].astype(np.float32)},
        )

    @abstractmethod
    def _figures(self, scores: Scores, weights: Ints) -> Floats: ...

    @abstractmethod
    def measure(self, scores: Scores) -> Result: ...

    @abstractmethod
    def unscored(self, scores: Scores) -> Bools:
        """In the shape of `labels`."""

    @property
    def lacks(self) -> str | None:
        """What its labels lack for the figure to exist."""
        return None


@dataclass(frozen=True)
class PairsPart(Part):
    """`labels` is 1 where A is better, and -1 where B is."""

    def unscored(self, scores: Scores) -> Bools:
        return np.asarray(np.isnan(scores.values[self.rows, :2]).any(axis=1))

    def points(self, scores: Scores) -> Floats:
        """From -2 to 2, over both orders. A pair is right if they are above 0."""
        return np.asarray(np.nan_to_num((scores.values[self.rows, :2] * [1, -1]).sum(axis=1) * self.labels))

    def _figures(self, scores: Scores, weights: Ints) -> Floats:
        return ratio(weights @ (self.points(scores) > 0).astype(float), weights.sum(axis=1, dtype=float))

    def measure(self, scores: Scores) -> Result:
        points, drawn = self.points(scores), self._drawn(scores)
        bounds = small_samples.share_bounds(drawn, (points > 0).astype(float), np.ones(len(points)), self.groups)
        marks = Marks.of({RIGHT_TWICE: points == 2, RIGHT_ONCE: points > 0, WRONG: points <= 0})
        return self._result(scores, drawn, bounds, marks)


@dataclass(frozen=True)
class ResponsesPart(Part):
    """`labels` has people's scores, as instructions x systems."""

    is_pass_fail: bool

    def unscored(self, scores: Scores) -> Bools:
        return np.asarray(np.isnan(scores.values[self.rows]) & ~np.isnan(self.labels))

    def at_worst(self, scores: Scores) -> Scores:
        """Its own rows, where an unscored response has a score at the wrong end."""
        values = np.where(np.isnan(self.labels), np.nan, scores.values[self.rows])
        if (missing := self.unscored(scores)).any():
            side = self.labels - 0.5 if self.is_pass_fail else agreement.centred_ranks(self.labels, self.labels)[1]
            beyond = np.nanmax(np.abs(values), initial=0) + 1 + np.abs(side)
            is_verdict = scores.judge.realization == "pass_fail"
            values = np.where(missing, side <= 0 if is_verdict else np.where(side > 0, -beyond, beyond), values)
        return Scores.of(scores.judge, values)

    def _pair_totals(self, scores: Scores) -> tuple[Floats, Floats]:
        points = agreement.pair_totals(scores.values[self.rows], self.labels)[:, 0]
        return points, agreement.pair_totals(self.labels, self.labels)[:, 1]

    def _figures(self, scores: Scores, weights: Ints) -> Floats:
        if self.metric == PAIR_ACCURACY:
            points, pairs = self._pair_totals(scores)
            return ratio(weights @ points, weights @ pairs)
        values = self.at_worst(scores).values
        if self.metric == AUC:
            return pass_fail.aucs(values, pass_fail.majority(self.labels), weights)
        return np.nan_to_num(agreement.spearmans(values, self.labels, weights))  # equal scores tell nothing

    def measure(self, scores: Scores) -> Result:
        worst, drawn = self.at_worst(scores), self._drawn(scores)
        groups = self.groups if self.units < len(self.rows) else None
        verdicts = PassFail(worst, self.labels, groups) if self.is_pass_fail else None
        if self.metric == PAIR_ACCURACY:
            bounds = small_samples.share_bounds(drawn, *self._pair_totals(scores), self.groups)
        else:
            bounds = small_samples.correlation_bounds(drawn, self.size, self.units)
        result = self._result(scores, drawn, bounds, marks_against(self.labels, worst, pass_fail=self.is_pass_fail))
        if verdicts is None:
            return result
        # An AUC has its own interval for few labels.
        figures = result.figures | verdicts.figures
        return result.model_copy(update={"figures": figures, "counts": verdicts.counts})

    @property
    def lacks(self) -> str | None:
        if self.metric == PAIR_ACCURACY:
            has_pairs = agreement.pair_totals(self.labels, self.labels)[:, 1].any()
            return None if has_pairs else "two responses to one instruction that people scored differently"
        if self.metric == SPEARMAN:
            return None if np.nanmax(self.labels) - np.nanmin(self.labels) > 0 else "two different labels"
        verdicts = pass_fail.majority(self.labels)
        absent = [word for word, label in (("failed", 0), ("passed", 1)) if not (verdicts == label).any()]
        return f"a response that people {absent[0]}" if absent else None


def split(whole: Part, held_out: Sequence[bool]) -> tuple[Part, Part]:
    """The choosing part and the held-out part. Refuses labels that are too few to choose on."""
    is_out = np.array(held_out, bool)
    is_labelled = (~np.isnan(whole.labels)).reshape(len(is_out), -1).any(axis=1)
    choosing, held = whole.among(is_labelled & ~is_out), whole.among(is_labelled & is_out)
    cure = "and create the benchmark again. To measure one judge on all the labels, use `judgeboard run`."
    if whole.size < MIN_LABELS:
        raise InputError(
            f"The benchmark has {counted(whole.size, 'label')}, which are too few to choose a judge on some and "
            f"measure it on the others. Label at least {MIN_LABELS}, {cure}"
        )
    for name, part in (("choosing", choosing), ("held-out", held)):
        if part.units < MIN_INSTRUCTIONS:
            raise InputError(
                f"The labels are too few to tell: the {name} part would have {part.units} independent instructions or "
                f"groups, and needs {MIN_INSTRUCTIONS}. Label responses from more of them, {cure}"
            )
        if part.lacks:
            raise InputError(f"The labels are too few to tell: the {name} part lacks {part.lacks}. Label more, {cure}")
    return choosing, held


def split_benchmark(benchmark: Benchmark, realization: str) -> tuple[Part, Part]:
    if isinstance(benchmark, PairsData):
        groups = _numbered(benchmark.groups, benchmark.pair_count)
        whole: Part = PairsPart(METRICS[0], np.arange(len(groups)), groups, benchmark.right_side.astype(float))
        ids = [pair.pair_id for pair in benchmark.pairs]
        # A pair's id may change when a second pair of its prompt is added.
        keys = [json.dumps([pair.question, *filter(None, pair.fields.values())]) for pair in benchmark.pairs]
        keys = keys if len(set(keys)) > 1 else ids
    else:
        assert isinstance(benchmark, RankingData)
        whole = _responses(benchmark, realization)
        ids = keys = benchmark.stored_ids
    # Folders from earlier releases do not say where a named group goes, so its first item decides.
    first = {group: key for key, group in sorted(zip(keys, whole.groups.tolist(), strict=True), reverse=True)}
    stored = read_split(benchmark.folder)
    items = zip(ids, whole.groups.tolist(), strict=True)
    return split(whole, [stored.get(fold(item), is_held_out(first[group])) for item, group in items])


def _numbered(groups: Ints | None, count: int) -> Ints:
    return np.arange(count) if groups is None else groups


def _responses(benchmark: RankingData, realization: str) -> ResponsesPart:
    if (human := benchmark.human_scores) is None:
        raise InputError(
            f"{benchmark.title} has no labels of single responses to hold out, only a ranking of its systems. "
            "Create a benchmark from a table with a label column, or compare judges here with `judgeboard evaluate`."
        )
    judged = benchmark.answered
    if realization == "anchor" and (anchor := benchmark.manifest.anchor):
        judged = judged & judged[:, [benchmark.systems.find(anchor)]] & (judged.sum(axis=1, keepdims=True) > 1)
    labels, is_pass_fail = np.where(judged, human, np.nan), benchmark.manifest.pass_fail
    metric = benchmark.metrics[0]
    if metric in TAU_METRICS:  # tau's gold rests on every label, the held-out ones too
        has_pairs = agreement.pair_totals(labels, labels)[:, 1].any()
        metric = PAIR_ACCURACY if has_pairs else AUC if is_pass_fail else SPEARMAN
    groups = _numbered(benchmark.groups, len(labels))
    return ResponsesPart(metric, np.arange(len(labels)), groups, labels, is_pass_fail)
