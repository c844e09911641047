"""A pairs benchmark: questions, each with one right and one wrong response."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.texts import count_features
from evaluator.core.names import NameIndex, counted, slug
from evaluator.stats.arrays import Bools, Floats, Ints

PAIRS_FILE = "pairs.jsonl"
METRICS = ("accuracy", "strict_accuracy")
HABITS = ("flip_rate", "first_position_rate", "tie_rate", "unusable_rate")
CATEGORIES = {
    "knowledge": "mmlu-pro",
    "reasoning": "livebench-reasoning",
    "math": "livebench-math",
    "coding": "livecodebench",
}


@dataclass(frozen=True)
class Pair:
    pair_id: str
    source: str
    question: str
    response_a: str
    response_b: str
    a_is_right: bool

    @property
    def category(self) -> str:
        known = (name for name, prefix in CATEGORIES.items() if self.source.startswith(prefix))
        return next(known, slug(self.source)[:40])

    def to_json(self) -> str:
        """A line in JudgeBench's own layout."""
        record = {"pair_id": self.pair_id, "source": self.source, "question": self.question}
        record |= {"response_A": self.response_a, "response_B": self.response_b}
        return json.dumps(record | {"label": "A>B" if self.a_is_right else "B>A"})


class PairBenchmark(Benchmark):
    """JudgeBench's pairs may not be redistributed, so a built-in one downloads them on first use."""

    metrics = METRICS
    has_texts = True

    @cached_property
    def digest(self) -> str:
        return (self.manifest.checksum or hashlib.sha256((self.folder / PAIRS_FILE).read_bytes()).hexdigest())[:12]

    @property
    def items(self) -> list[str]:
        return self.ids.names

    @property
    def pair_count(self) -> int:
        """Known without a download."""
        return self.manifest.pairs or len(self.pairs)

    @property
    def size(self) -> str:
        return counted(self.pair_count, "pair")

    @property
    def figures(self) -> tuple[str, ...]:
        groups = ("categories", "strict_categories")
        by_category = (f"{group}.{name}" for group in groups for name in self.category_names)
        return (*METRICS, *by_category, *HABITS)

    def export(self) -> pd.DataFrame:
        rows = [(pair.pair_id, pair.source, pair.question, pair.response_a, pair.response_b) for pair in self.pairs]
        return pd.DataFrame(rows, columns=["pair_id", "source", "question", "response_a", "response_b"])

    @cached_property
    def features(self) -> Floats:
        """Pair x response x feature."""
        counts = [[count_features(pair.response_a), count_features(pair.response_b)] for pair in self.pairs]
        return np.array(counts, float)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        if self.source:
            content = self.source.upstream.read(self.source.key, self.settings)
        else:
            content = (self.folder / PAIRS_FILE).read_bytes()
        pairs = (
            Pair(
                each["pair_id"],
                each["source"],
                each["question"],
                each["response_A"],
                each["response_B"],
                each["label"] == "A>B",
            )
            for each in map(json.loads, content.splitlines())
        )
        return tuple(sorted(pairs, key=lambda pair: pair.pair_id))

    @cached_property
    def ids(self) -> NameIndex:
        return NameIndex(pair.pair_id for pair in self.pairs)

    @cached_property
    def right_side(self) -> Ints:
        """1 where A is right, -1 where B is."""
        return np.array([1 if pair.a_is_right else -1 for pair in self.pairs])

    @cached_property
    def category_names(self) -> tuple[str, ...]:
        if self.manifest.upstream:
            return tuple(CATEGORIES)
        found = sorted({pair.category for pair in self.pairs} - {""})
        return tuple(found) if 1 < len(found) <= 12 else ()

    def in_category(self, name: str) -> Bools:
        return np.array([pair.category == name for pair in self.pairs])
