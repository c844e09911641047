"""The data of a pairs benchmark: questions that each have a right and a wrong response, or one that people prefer."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.source import DataSource
from evaluator.benchmarks.texts import KNOWN_FIELDS, count_features
from evaluator.core.names import NameIndex, counted, fold, opaque_id, slug
from evaluator.core.settings import EvaluatorSettings
from evaluator.stats.arrays import Bools, Floats, Ints

# A folder's file has JudgeBench's layout, in which these prefixes of `source` share a category.
SOURCE_PREFIXES = {
    "knowledge": "mmlu-pro",
    "reasoning": "livebench-reasoning",
    "math": "livebench-math",
    "coding": "livecodebench",
}
PAIRS_FILE = "pairs.jsonl"
# The other columns of a table of preferences, by pair. No judge is shown them, and no board is sent them.
COLUMNS_FILE = "columns.parquet"
METRICS = ("accuracy", "strict_accuracy")
HABITS = ("flip_rate", "first_position_rate", "tie_rate", "unusable_rate")
MAX_CATEGORIES = 12


@dataclass(frozen=True)
class Pair:
    pair_id: str
    source: str
    question: str
    response_a: str
    response_b: str
    a_is_right: bool
    category: str = ""
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)  # its context and reference, if any
    group: int | None = None  # the same for pairs that are not independent

    @property
    def is_named_by_text(self) -> bool:
        return fold(self.pair_id) == fold(self.question)

    def to_json(self) -> str:
        """One line of a pairs file."""
        record = {"pair_id": self.pair_id, "source": self.source, "question": self.question}
        record |= {"response_A": self.response_a, "response_B": self.response_b}
        record |= {"label": "A>B" if self.a_is_right else "B>A", **self.fields}
        return json.dumps(record if self.group is None else {**record, "group": self.group})

    @classmethod
    def from_json(cls, line: bytes) -> "Pair":
        record = json.loads(line)
        source = record["source"]
        categories = (name for name, prefix in SOURCE_PREFIXES.items() if source.startswith(prefix))
        return cls(
            pair_id=record["pair_id"],
            source=source,
            question=record["question"],
            response_a=record["response_A"],
            response_b=record["response_B"],
            a_is_right=record["label"] == "A>B",
            category=next(categories, slug(source)[:40]),
            fields={name: record[name] for name in KNOWN_FIELDS if name in record},
            group=record.get("group"),
        )


class PairSource(DataSource, ABC):
    """The source of a pairs benchmark."""

    categories: tuple[str, ...] = ()  # those of its pairs, in the order in which a table shows them
    category_meanings: Mapping[str, str] = {}  # of those whose names do not explain them

    @abstractmethod
    def pairs(self, settings: EvaluatorSettings) -> Iterable[Pair]: ...


class PairsData(Benchmark):
    """The pairs of a `PairsBenchmark`. A built-in one downloads them on first use; any other has them in its folder."""

    metrics = METRICS
    has_texts = True

    @cached_property
    def digest(self) -> str:
        if self.source:
            return (self.manifest.checksum or self.source.upstream.revision)[:12]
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
        rows = [
            (item, pair.source, pair.question, pair.response_a, pair.response_b)
            for item, pair in zip(self.items, self.pairs, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["pair_id", "source", "question", "response_a", "response_b"])
        return frame.assign(**{name: [pair.fields.get(name, "") for pair in self.pairs] for name in self.fields})

    def labels(self) -> pd.DataFrame:
        verdicts = ["A>B" if pair.a_is_right else "B>A" for pair in self.pairs]
        return pd.DataFrame({"pair_id": self.items, "label": verdicts})

    @property
    def fields(self) -> tuple[str, ...]:
        return self.manifest.fields or ()

    @cached_property
    def groups(self) -> Ints | None:
        numbers = [pair.group for pair in self.pairs]
        return None if None in numbers else np.array(numbers)

    @cached_property
    def features(self) -> Floats:
        """Pair x response x feature."""
        counts = [[count_features(pair.response_a), count_features(pair.response_b)] for pair in self.pairs]
        return np.array(counts, float)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        if isinstance(self.source, PairSource):
            pairs = self.source.pairs(self.settings)
        else:
            pairs = map(Pair.from_json, (self.folder / PAIRS_FILE).read_bytes().splitlines())
        return tuple(sorted(pairs, key=lambda pair: pair.pair_id))

    @cached_property
    def ids(self) -> NameIndex:
        shown = {pair.pair_id: opaque_id(pair.pair_id) for pair in self.pairs if pair.is_named_by_text}
        return NameIndex(
            (shown.get(pair.pair_id, pair.pair_id) for pair in self.pairs),
            {opaque: [text] for text, opaque in shown.items()},
        )

    @cached_property
    def hides_ids(self) -> bool:
        return self.source is None and any(pair.is_named_by_text for pair in self.pairs)

    @property
    def has_own_labels(self) -> bool:
        return self.source is None

    @cached_property
    def right_side(self) -> Ints:
        """1 where A is right, -1 where B is."""
        return np.array([1 if pair.a_is_right else -1 for pair in self.pairs])

    @cached_property
    def category_names(self) -> tuple[str, ...]:
        if isinstance(self.source, PairSource):
            return self.source.categories
        found = sorted({pair.category for pair in self.pairs} - {""})
        return tuple(found) if 1 < len(found) <= MAX_CATEGORIES else ()

    def in_category(self, name: str) -> Bools:
        return np.array([pair.category == name for pair in self.pairs])
