"""Pairs, as a Track."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.pairs import PairBenchmark
from evaluator.benchmarks.responses import count_features
from evaluator.benchmarks.source import DataSource
from evaluator.comparisons import across_models
from evaluator.names import counted
from evaluator.pairs.measure import METRICS, figure_names, measure, why_partial
from evaluator.pairs.verdict_files import from_single_scores, read_verdicts
from evaluator.reading.columns import Fields
from evaluator.reading.judges import ReadOptions
from evaluator.realizations import SINGLE_RESPONSE
from evaluator.results import Result
from evaluator.scores import Cause, Judge, Scores
from evaluator.settings import EvaluatorSettings
from evaluator.stats.arrays import Floats
from evaluator.stats.resampling import SEED
from evaluator.track import Answers, Call, Track, cause_labels

DECISIONS = {1.0: "A>B", -1.0: "B>A", 0.0: "A=B"}


class PairsTrack(Track):
    kind = "pairs"
    metrics = METRICS
    realizations = ("vanilla", "solve_first", *SINGLE_RESPONSE)

    def __init__(
        self, folder: Path, manifest: Manifest, settings: EvaluatorSettings, source: DataSource | None
    ) -> None:
        super().__init__(folder, manifest, settings, source)
        self.benchmark = PairBenchmark(folder, manifest, settings, source)

    @property
    def digest(self) -> str:
        return self.benchmark.digest

    @property
    def figures(self) -> tuple[str, ...]:
        return figure_names(self.benchmark)

    @property
    def items(self) -> list[str]:
        return self.benchmark.ids.names

    @property
    def runnable(self) -> bool:
        return True

    @cached_property
    def reference_lines(self) -> dict[str, float]:
        return {"chance, scoring alone": 0.5, "chance, guessing twice": 0.25}

    @property
    def size(self) -> str:
        return counted(self.benchmark.size, "pair")

    def call_count(self, realization: str) -> int:
        return 2 * self.benchmark.size

    def read(self, fields: Fields, options: ReadOptions) -> list[Scores]:
        return read_verdicts(self.benchmark, fields, options)

    def columns(self, scores: Scores) -> dict[str, pa.Array]:
        items, orders = np.nonzero(scores.causes != Cause.ABSENT)
        return {
            "pair_id": pa.array(self.items).take(items),
            "order": pa.array(["AB", "BA"]).take(orders),
            "decision": pa.array(
                [DECISIONS.get(verdict) for verdict in scores.values[items, orders].tolist()], pa.string()
            ),
            "score_a": pa.array(scores.values[items, 2], from_pandas=True),
            "score_b": pa.array(scores.values[items, 3], from_pandas=True),
            "unscored": cause_labels(scores.causes[items, orders]),
        }

    def measure(self, scores: Scores, *, diagnose: bool = True) -> Result:
        return measure(self.benchmark, scores, self.signature(scores.judge))

    def why_partial(self, scores: Scores) -> str | None:
        return why_partial(scores)

    def baselines(self) -> list[Scores]:
        random = np.random.RandomState(SEED).random_sample((len(self.items), 2))
        markdown = self._features[:, :, 1:].sum(axis=2)
        return [
            self._rule("Length", self._features[:, :, 0]),
            self._rule("Markdown use", markdown),
            self._rule("Random", random),
        ]

    def example(self) -> Scores:
        """Counts list items."""
        return self._rule("Example", self._features[:, :, 2])

    def template(self) -> pd.DataFrame:
        rows = [(item, order, "") for item in self.items for order in ("AB", "BA")]
        return pd.DataFrame(rows, columns=["pair_id", "order", "decision"])

    def export(self) -> pd.DataFrame:
        rows = [
            (pair.pair_id, pair.source, pair.question, pair.response_a, pair.response_b)
            for pair in self.benchmark.pairs
        ]
        return pd.DataFrame(rows, columns=["pair_id", "source", "question", "response_a", "response_b"])

    def calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        for item in items:
            pair = self.benchmark.pairs[self.benchmark.ids.find(item)]
            asked = {"instruction": pair.question}
            for slot, first, second in (
                ("A", pair.response_a, pair.response_b),
                ("B", pair.response_b, pair.response_a),
            ):
                shown = (
                    {"response": first}
                    if realization in SINGLE_RESPONSE
                    else {"response_a": first, "response_b": second}
                )
                yield Call(item, slot, asked | shown)

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        cells = [[answers.get((item, slot), (None, Cause.ABSENT)) for slot in "AB"] for item in self.items]
        values = np.array([[value for value, _ in row] for row in cells], float)
        causes = np.array([[cause for _, cause in row] for row in cells], np.uint8)
        if judge.realization in SINGLE_RESPONSE:
            return from_single_scores(judge, values, causes.max(axis=1))
        return Scores(judge, np.column_stack([np.sign(values), np.full(values.shape, np.nan)]), causes)

    def compare(self, results: Sequence[Result]) -> dict[str, Any]:
        return {"models": across_models(results, self.metrics[:1])}

    def disagreements(self, first: Result, second: Result) -> dict[str, Any]:
        lead = np.array(first.profile["right"], float) - np.array(second.profile["right"], float)
        counts = {"first_right": int((lead > 0).sum()), "second_right": int((lead < 0).sum())}
        return counts | {"of": int((~np.isnan(lead)).sum()), "cases": []}

    @cached_property
    def _features(self) -> Floats:
        return np.array(
            [[count_features(pair.response_a), count_features(pair.response_b)] for pair in self.benchmark.pairs], float
        )

    def _rule(self, name: str, scores: Floats) -> Scores:
        return from_single_scores(Judge(name=name), scores, np.zeros(len(scores), np.uint8))
