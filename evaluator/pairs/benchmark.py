"""The pairs kind of benchmark: a judge picks the better one of two responses."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from evaluator.analysis.comparisons import across_models
from evaluator.benchmarks.benchmark import Answers, Call, Said
from evaluator.benchmarks.texts import rated_for, short_hash
from evaluator.core.comparisons import (
    Comparisons,
    Split,
)
from evaluator.core.diagnostics import Diagnostics
from evaluator.core.errors import InputError
from evaluator.core.marks import LETTERS
from evaluator.core.realizations import SINGLE_RESPONSE
from evaluator.core.results import Result
from evaluator.core.scores import Cause, Judge, Reasons, Scores
from evaluator.core.slices import Slice, Values
from evaluator.pairs.data import COLUMNS_FILE, METRICS, PairsData
from evaluator.pairs.measure import MAX_MISSING_SHARE, measure, warn_if_reversed, why_partial
from evaluator.pairs.score_files import PairsFormat, from_rule, from_single_scores
from evaluator.pairs.slices import measure_slice
from evaluator.stats import agreement
from evaluator.stats.arrays import Bools, Floats
from evaluator.stats.resampling import SEED

MIN_SHARED_MISTAKES = 10


class PairsBenchmark(PairsData):
    realizations = ("vanilla", "solve_first", *SINGLE_RESPONSE)
    max_lost_share = MAX_MISSING_SHARE  # so many lost calls leave at least that share of the pairs missing
    dropped_columns = "It keeps no column that is blank or holds lists, and none at all if an earlier release wrote it."

    @cached_property
    def files(self) -> PairsFormat:
        return PairsFormat(self)

    @property
    def item_count(self) -> int:
        return self.pair_count

    def calls(self, realization: str, items: Sequence[str], shown: Sequence[str] = ()) -> Iterator[Call]:
        criterion = self.manifest.criterion
        for item in items:
            pair = self.pairs[self.ids.find(item)]
            asked = {"instruction": pair.question} | ({"criterion": criterion} if criterion else {})
            asked |= {name: pair.fields.get(name, "") for name in shown}
            orders = {"A": (pair.response_a, pair.response_b), "B": (pair.response_b, pair.response_a)}
            for slot, (first, second) in orders.items():
                if realization in SINGLE_RESPONSE:
                    yield Call(pair.pair_id, slot, asked | {"response": first})
                else:
                    yield Call(pair.pair_id, slot, asked | {"response_a": first, "response_b": second})

    def cell_count(self, realization: str) -> int:
        return 2 * self.pair_count

    def texts_id(self, realization: str, shown: Sequence[str] = ()) -> str:
        return self._texts_digest + rated_for(self.manifest.criterion, realization)

    @cached_property
    def _texts_digest(self) -> str:
        """People's preferences are no part of it, so that a corrected one throws away no paid call."""
        if not self.manifest.has_preferences:
            return self.digest
        return short_hash(json.dumps(self.export().to_numpy().tolist()).encode())

    def reasons(self, realization: str, said: Said) -> Reasons:
        return np.array([[said.get((pair.pair_id, slot)) for slot in "AB"] for pair in self.pairs], object)

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        pairs = self.pairs
        cells = [[answers.get((pair.pair_id, slot), (None, Cause.ABSENT)) for slot in "AB"] for pair in pairs]
        values = np.array([[value for value, _ in row] for row in cells], float)
        causes = np.array([[cause for _, cause in row] for row in cells], np.uint8)
        if judge.realization in SINGLE_RESPONSE:
            return from_single_scores(judge, values, causes)
        return Scores(judge, np.column_stack([np.sign(values), np.full(values.shape, np.nan)]), causes)

    @property
    def reference_lines(self) -> dict[str, float]:
        return {"chance, scoring alone": 0.5, "chance, guessing twice": 0.25}

    def measure(self, scores: Scores, *, diagnose: bool = True, imported: bool = False) -> Result:
        return measure(self, scores, self.signature(scores.judge), imported=imported)

    def why_partial(self, scores: Scores) -> str | None:
        return why_partial(scores)

    def warn_if_reversed(self, scores: Scores) -> str | None:
        return warn_if_reversed(self, scores)

    def baselines(self) -> list[Scores]:
        return [
            from_rule("Length", self.features[:, :, 0]),
            from_rule("Markdown use", self.features[:, :, 1:].sum(axis=2)),
            from_rule("Random", np.random.RandomState(SEED).random_sample((len(self.features), 2))),
        ]

    def judgments(self, scores: Scores) -> Floats:
        """Blanks the responses' own scores, which a copy could rescale or drop without changing a verdict."""
        values = scores.values.copy()
        values[:, 2:] = np.nan
        return values

    def copy_correlation(self, first: Scores, second: Scores) -> float:
        """NaN unless they share enough mistakes, since two nearly perfect judges are bound to agree."""
        if (self._mistakes(first) & self._mistakes(second)).sum() < MIN_SHARED_MISTAKES:
            return float("nan")
        return agreement.spearman(self.judgments(first), self.judgments(second))

    def _mistakes(self, scores: Scores) -> Bools:
        """The pairs that are wrong in both orders, which a mere taste for one position does not explain."""
        right = self.right_side
        wrong: Bools = (scores.values[:, 0] == -right) & (scores.values[:, 1] == right)
        return wrong

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        found = {name: [getattr(pair, name) for pair in self.pairs] for name in ("category", "source")}
        found |= {name: [pair.fields.get(name, "") for pair in self.pairs] for name in self.fields}
        if (path := self.folder / COLUMNS_FILE).exists():
            try:
                kept = pd.read_parquet(path).reindex([pair.pair_id for pair in self.pairs], fill_value="")
            except (OSError, ValueError):
                raise InputError(f"{path} is damaged. Restore it, or create the benchmark again.") from None
            found |= {name: list(kept[name]) for name in kept.columns}
        return {name: values for name, values in found.items() if any(values)}

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def column(self, name: str) -> Values:
        return np.array(self._columns[name], object)

    def labelled(self) -> Bools:
        return np.ones(len(self.pairs), bool)

    def measure_slices(self, scores: Scores, parts: Sequence[Bools]) -> tuple[list[Slice], list[str]]:
        return [measure_slice(self, scores, inside) for inside in parts], []

    def compare(self, results: Sequence[Result]) -> Comparisons:
        return Comparisons(models=across_models(results, METRICS[:1]))

    def nearest_metric(self, results: Sequence[Result], metric: str) -> str:
        return metric if metric in METRICS else METRICS[0]

    def diagnostics(self, result: Result, metric: str) -> Diagnostics:
        return result.diagnostics

    def disagreements(self, first: Result, second: Result, metric: str = "") -> Split:
        mine, theirs = first.marks, second.marks
        if not (mine and theirs and len(mine.cases) == len(theirs.cases) > 0):  # shipped, or withheld by a board
            return Split()
        right, wrong = LETTERS[self.nearest_metric([first, second], metric)]
        return Split(
            first_right=int((mine.among(right) & theirs.among(wrong)).sum()),
            second_right=int((mine.among(wrong) & theirs.among(right)).sum()),
            of=int((mine.among(right + wrong) & theirs.among(right + wrong)).sum()),
        )
