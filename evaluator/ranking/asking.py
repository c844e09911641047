"""The calls that a judge of systems is asked, and its answers as scores."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evaluator.benchmarks.texts import Texts
from evaluator.benchmarks.track import Answers, Call
from evaluator.core.errors import InputError
from evaluator.core.realizations import SINGLE_RESPONSE
from evaluator.core.scores import Cause, Judge, Scores
from evaluator.ranking.benchmark import SystemBenchmark
from evaluator.ranking.measure import MIN_COVERAGE
from evaluator.stats.arrays import ratio

# The two calls of an anchor comparison, and the sign that turns a preference for the first response into a score.
ANCHOR_ORDERS = {"first": 1, "second": -1}
RANKING_REALIZATIONS = (*SINGLE_RESPONSE, "anchor")


@dataclass(frozen=True)
class TextGrid:
    """Instructions by systems, and how a judge is asked about them. It needs no gold."""

    items: Sequence[str]
    systems: Sequence[str]
    criterion: str | None
    anchor: str | None

    def calls(self, texts: Texts, realization: str, items: Sequence[str]) -> Iterator[Call]:
        for item in items:
            for system in self.systems:
                if (response := texts.responses.get((item, system))) is None:
                    continue
                asked = {"instruction": texts.instructions[item]}
                if self.criterion:
                    asked["criterion"] = self.criterion
                if realization != "anchor":
                    yield Call(item, system, asked | {"response": response})
                elif system != self.anchor and (rival := texts.responses.get((item, self.anchor or ""))):
                    yield Call(item, f"{system}|first", asked | {"response_a": response, "response_b": rival})
                    yield Call(item, f"{system}|second", asked | {"response_a": rival, "response_b": response})

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        shape = len(self.items), len(self.systems)
        totals, counts = np.zeros((2, *shape))
        causes = np.full(shape, Cause.ABSENT, np.uint8)
        rows = {name: row for row, name in enumerate(self.items)}
        columns = {name: column for column, name in enumerate(self.systems)}
        for (item, slot), (value, cause) in sorted(answers.items()):
            system, order = slot.rsplit("|", 1) if judge.realization == "anchor" else (slot, "first")
            if item in rows and system in columns:
                cell = rows[item], columns[system]
                causes[cell] = cause
                if value is not None:
                    totals[cell] += ANCHOR_ORDERS[order] * value
                    counts[cell] += 1
        if judge.realization == "anchor":
            counts[(causes != Cause.ABSENT).any(axis=1), columns[self.anchor or ""]] = 1
        causes[counts > 0] = Cause.SCORED
        return Scores(judge, ratio(totals, counts), causes)


@dataclass(frozen=True)
class RankingAsker:
    benchmark: SystemBenchmark
    realizations = RANKING_REALIZATIONS

    @property
    def _grid(self) -> TextGrid:
        manifest = self.benchmark.manifest
        return TextGrid(self.benchmark.items, self.benchmark.gold.systems, manifest.criterion, manifest.anchor)

    def calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        if realization == "anchor" and not self.benchmark.manifest.anchor:
            raise InputError(f"{self.benchmark.name} has no anchor system. Create it again with --anchor.")
        return self._grid.calls(self.benchmark.texts(), realization, items)

    def call_count(self, realization: str) -> int:
        answered = self.benchmark.answered
        if realization != "anchor":
            return int(answered.sum())
        with_anchor = answered[answered[:, self.benchmark.systems.find(self.benchmark.manifest.anchor or "")]]
        return len(ANCHOR_ORDERS) * int(with_anchor.sum() - len(with_anchor))

    def items_for_a_rank(self) -> float:
        return MIN_COVERAGE * len(self.benchmark.items)

    def texts_id(self, realization: str) -> str:
        # Not the digest: a new gold must not throw away paid calls.
        manifest = self.benchmark.manifest
        texts = manifest.upstream or _short_hash((self.benchmark.folder / "texts.parquet").read_bytes())
        if manifest.criterion and realization != "reward":
            texts += f" rated for {_short_hash(manifest.criterion.encode())}"
        return f"{texts} against {manifest.anchor}" if realization == "anchor" else texts

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        return self._grid.assemble(judge, answers)


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
