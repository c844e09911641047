"""System ranking, as a Track."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import DataSource
from evaluator.benchmarks.systems import SystemBenchmark
from evaluator.comparisons import across_models
from evaluator.errors import InputError
from evaluator.names import counted, quoted
from evaluator.ranking import agreement, comparisons, diagnostics, panels
from evaluator.ranking.measure import METRICS, Fit, bias_caveat, measure, why_partial
from evaluator.ranking.score_files import ScoreFile, unrankable
from evaluator.reading.columns import Fields
from evaluator.reading.judges import ReadOptions
from evaluator.realizations import SINGLE_RESPONSE
from evaluator.results import Result
from evaluator.scores import Cause, Judge, Scores
from evaluator.settings import EvaluatorSettings
from evaluator.stats import kendall
from evaluator.stats.arrays import Floats, ratio
from evaluator.stats.resampling import SEED
from evaluator.track import Answers, Call, Track, cause_labels

# The two calls of an anchor comparison, and the sign that turns a preference for the first response into a score.
ANCHOR_ORDERS = {"first": 1, "second": -1}


class RankingTrack(Track):
    """Scores have a row per instruction and a column per system."""

    kind = "ranking"
    realizations = (*SINGLE_RESPONSE, "anchor")

    def __init__(
        self, folder: Path, manifest: Manifest, settings: EvaluatorSettings, source: DataSource | None
    ) -> None:
        super().__init__(folder, manifest, settings, source)
        self.benchmark = SystemBenchmark(folder, manifest, settings, source)
        self.metrics = (*METRICS, *agreement.METRICS) if manifest.human_scores else METRICS

    @property
    def digest(self) -> str:
        return self.benchmark.digest

    @property
    def figures(self) -> tuple[str, ...]:
        return (*self.metrics, "decisiveness", "bias")

    @property
    def items(self) -> list[str]:
        return self.benchmark.instructions.names

    @property
    def runnable(self) -> bool:
        return self.benchmark.has_texts

    @property
    def size(self) -> str:
        instructions, systems = self.benchmark.shape
        return f"{counted(systems, 'system')} × {counted(instructions, 'instruction')}"

    def call_count(self, realization: str) -> int:
        answered = self.benchmark.answered
        if realization != "anchor":
            return int(answered.sum())
        with_anchor = answered[answered[:, self.benchmark.systems.find(self.manifest.anchor or "")]]
        return len(ANCHOR_ORDERS) * int(with_anchor.sum() - len(with_anchor))

    @property
    def missing(self) -> bool:
        return self.manifest.human_scores == "upstream" and super().missing

    @property
    def serves_texts(self) -> bool:
        return self.source is not None or super().serves_texts

    @property
    def upgrade_note(self) -> str | None:
        return agreement.upgrade_note(self.manifest)

    def gold_table(self) -> pd.DataFrame:
        gold = self.benchmark.gold
        return pd.DataFrame({"system": gold.systems, "score": kendall.with_exact_ties(gold.ratings)})

    def system_table(self, result: Result) -> pd.DataFrame | None:
        if not result.system_scores or result.signature != self.signature(result.judge):
            return None
        scores = {name: np.array(values, float) for name, values in result.system_scores.items()}
        table = pd.DataFrame({"system": self.benchmark.gold.systems, **scores})
        return table.dropna(subset="mean", ignore_index=True)

    @cached_property
    def reference_lines(self) -> dict[str, float]:
        gold, lines = self.benchmark.gold, {}
        if self.benchmark.features is not None:
            fit = Fit(self.benchmark, self.baselines()[0])
            lines["floor"] = kendall.tau(fit.strengths, fit.gold)
        if not np.isnan(gold.low + gold.high).any():
            lines["ceiling"] = kendall.tau_ceiling(gold.ratings, gold.low, gold.high, SEED)
        return {name: value for name, value in lines.items() if not np.isnan(value)}

    def read(self, fields: Fields, options: ReadOptions) -> list[Scores]:
        return ScoreFile(self.benchmark, fields, options).judges()

    def columns(self, scores: Scores) -> dict[str, pa.Array]:
        items, systems = np.nonzero(scores.causes != Cause.ABSENT)
        return {
            "instruction_id": pa.array(self.items).take(items),
            "system": pa.array(self.benchmark.gold.systems).take(systems),
            "score": pa.array(scores.values[items, systems], from_pandas=True),
            "unscored": cause_labels(scores.causes[items, systems]),
        }

    def measure(self, scores: Scores, *, diagnose: bool = True) -> Result:
        if problem := unrankable(scores, self.benchmark):
            raise InputError(problem)
        fit = Fit(self.benchmark, scores)
        return measure(fit, self.signature(scores.judge), diagnostics.diagnose(fit) if diagnose else {})

    def why_partial(self, scores: Scores) -> str | None:
        return why_partial(self.benchmark, scores)

    def reported(self) -> list[Result]:
        return [
            row.model_copy(update={"caveats": bias_caveat(row.figures["decisiveness"])}) for row in super().reported()
        ]

    def baselines(self) -> list[Scores]:
        features = self.benchmark.features
        rules = {} if features is None else {"Length": features[0], "Markdown use": features[1:].sum(axis=0)}
        rules["Random"] = np.random.RandomState(SEED).random_sample(self.benchmark.shape)
        return [self._rule(name, values) for name, values in rules.items()]

    def example(self) -> Scores:
        """Counts list items; without texts, it prefers longer system names."""
        features = self.benchmark.features
        by_name = np.zeros(self.benchmark.shape) + [len(system) for system in self.benchmark.gold.systems]
        return self._rule("Example", by_name if features is None else features[2])

    def template(self) -> pd.DataFrame:
        cells: pd.DataFrame = self.to_table([self.example()]).to_pandas()
        return cells[["instruction_id", "system"]].assign(score="")

    def export(self) -> pd.DataFrame:
        return self.benchmark.texts().to_frame()

    def calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        texts, anchor = self.benchmark.texts(), self.manifest.anchor or ""
        if realization == "anchor" and not anchor:
            raise InputError(f"{self.name} has no anchor system. Create it again with --anchor.")
        for item in items:
            for system in self.benchmark.gold.systems:
                if (response := texts.responses.get((item, system))) is None:
                    continue
                asked = {"instruction": texts.instructions[item]}
                if self.manifest.criterion:
                    asked["criterion"] = self.manifest.criterion
                if realization != "anchor":
                    yield Call(item, system, asked | {"response": response})
                elif system != anchor and (rival := texts.responses.get((item, anchor))):
                    yield Call(item, f"{system}|first", asked | {"response_a": response, "response_b": rival})
                    yield Call(item, f"{system}|second", asked | {"response_a": rival, "response_b": response})

    def texts_id(self, realization: str) -> str:
        # Not the digest: a new gold must not throw away paid calls.
        texts = self.manifest.upstream or hashlib.sha256((self.folder / "texts.parquet").read_bytes()).hexdigest()[:12]
        if self.manifest.criterion and realization != "reward":
            texts += f" rated for {hashlib.sha256(self.manifest.criterion.encode()).hexdigest()[:12]}"
        return f"{texts} against {self.manifest.anchor}" if realization == "anchor" else texts

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        benchmark = self.benchmark
        totals, counts = np.zeros((2, *benchmark.shape))
        causes = np.full(benchmark.shape, Cause.ABSENT, np.uint8)
        rows, columns = ({name: at for at, name in enumerate(names)} for names in (self.items, benchmark.gold.systems))
        for (item, slot), (value, cause) in sorted(answers.items()):
            system, order = slot.rsplit("|", 1) if judge.realization == "anchor" else (slot, "first")
            if item in rows and system in columns:
                cell = rows[item], columns[system]
                causes[cell] = cause
                if value is not None:
                    totals[cell] += ANCHOR_ORDERS[order] * value
                    counts[cell] += 1
        if judge.realization == "anchor":
            counts[(causes != Cause.ABSENT).any(axis=1), columns[self.manifest.anchor or ""]] = 1
        causes[counts > 0] = Cause.SCORED
        return Scores(judge, ratio(totals, counts), causes)

    def compare(self, results: Sequence[Result]) -> dict[str, Any]:
        return {
            "models": across_models(results, METRICS),
            "judges": comparisons.between_judges(self.benchmark.gold, results),
            "panel": self.best_panel(results),
        }

    def disagreements(self, first: Result, second: Result) -> dict[str, Any]:
        return comparisons.disagreements(self.benchmark.gold, first, second)

    def best_panel(self, results: Sequence[Result]) -> dict[str, Any]:
        return panels.search(self.benchmark, results)

    def combine(self, members: Sequence[Scores]) -> dict[str, Any]:
        return panels.combine(self.benchmark, members)

    def check_own_system(self, name: str) -> None:
        if (systems := self.benchmark.systems).find_loosely(name) < 0:
            raise InputError(
                f"{self.name} has no system {quoted(name)}. The nearest is {quoted(systems.nearest(name))}."
            )

    def unscored_share(self, scores: Scores, *, partial: bool) -> tuple[float, str]:
        scored, expected = ~np.isnan(scores.values), self.benchmark.answered
        if partial:  # whole systems and instructions left out are declared already, and earn no rank
            expected = expected & scored.any(axis=0) & scored.any(axis=1, keepdims=True)
        shares = np.nan_to_num(ratio((expected & ~scored).sum(axis=0), expected.sum(axis=0)))
        return float(shares.max()), self.benchmark.gold.systems[int(shares.argmax())]

    def _rule(self, name: str, values: Floats) -> Scores:
        return Scores.of(Judge(name=name), np.where(self.benchmark.answered, values, np.nan))
