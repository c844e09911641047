"""The base class of both kinds of benchmark, ranking and pairs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evaluator.benchmarks.folder import BUILTIN, Manifest
from evaluator.benchmarks.reported import reported_results
from evaluator.benchmarks.score_format import ScoreFormat
from evaluator.benchmarks.source import DataSource
from evaluator.benchmarks.texts import KNOWN_FIELDS
from evaluator.core.comparisons import Comparisons, Split
from evaluator.core.diagnostics import Diagnostics
from evaluator.core.realizations import REALIZATIONS
from evaluator.core.results import METHOD_VERSION, Result, result_columns, results_from
from evaluator.core.scores import Cause, Judge, Reasons, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.core.slices import Slice, Values
from evaluator.stats.arrays import Bools, Floats
from evaluator.stats.resampling import RESAMPLES, SEED

SHIPPED = "results.parquet"
CALL_COUNTS = "calls.json"  # with their sizes; shipped where the texts are not
OPAQUE_IDS = "|ids:opaque"  # in a signature


@cache
def shipped_results(folder: Path) -> tuple[Result, ...]:
    if not (folder / SHIPPED).exists():
        return ()
    return tuple(results_from(pq.read_table(folder / SHIPPED), Result))


def write_shipped(folder: Path, results: Sequence[Result], metrics: Sequence[str]) -> None:
    pq.write_table(pa.table(result_columns(results, metrics)), folder / SHIPPED, compression="zstd")
    shipped_results.cache_clear()


Request = frozenset[tuple[str, str]]


class Call(NamedTuple):
    """One question to a judge. `fields` fill the prompt; `slot` tells the calls of one item apart."""

    item: str
    slot: str
    fields: Mapping[str, str]
    token_limit: int | None = None  # in place of the run's own, once that has proved too low

    @property
    def cell(self) -> tuple[str, str]:
        return self.item, self.slot

    @property
    def request(self) -> Request:
        """Equal for calls that a judge cannot tell apart."""
        return frozenset(self.fields.items())


Answers = Mapping[tuple[str, str], tuple[float | None, Cause]]  # by item and slot
Said = Mapping[tuple[str, str], str]  # a judge's words, by item and slot


class TextSize(NamedTuple):
    """The texts of a full run's calls, in bytes of UTF-8, which follow tokens across scripts better than characters."""

    total: int
    longest: int  # of the calls that a rank needs


def _asked_as(realization: str) -> str:
    return "compared" if REALIZATIONS[realization].compares else "single"


class Benchmark(ABC):
    """Items with people's verdicts on them, and how to ask, measure and compare judges there."""

    max_lost_share: ClassVar[float]  # the largest share of calls that may give no reply in a ranked run
    dropped_columns: ClassVar[str]  # a sentence on the columns of its table that a folder does not keep

    def __init__(
        self, folder: Path, manifest: Manifest, settings: EvaluatorSettings, source: DataSource | None
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.settings = settings
        self.source = source
        self.name = manifest.name
        self.title = manifest.title  # what pages and messages call it
        self.kind = manifest.track
        self.builtin = folder.parent == BUILTIN
        self._call_counts: dict[tuple[bool, tuple[str, ...]], int] = {}
        self._text_sizes: dict[str, TextSize] = {}

    @property
    @abstractmethod
    def digest(self) -> str:
        """A hash of everything that a result depends on."""

    @property
    @abstractmethod
    def items(self) -> list[str]:
        """The ids of the instructions or pairs, as files and pages show them."""

    @property
    @abstractmethod
    def hides_ids(self) -> bool:
        """Whether the folder names items by their texts. Run files do so too, and all else has opaque ids."""

    @property
    @abstractmethod
    def has_own_labels(self) -> bool:
        """Whether the folder holds labels of single responses."""

    @property
    @abstractmethod
    def size(self) -> str:
        """How much there is to judge, in words."""

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The figures that can rank a board, the default first."""

    @property
    @abstractmethod
    def figures(self) -> tuple[str, ...]:
        """Every figure that a result has."""

    @property
    @abstractmethod
    def has_texts(self) -> bool:
        """Whether there are texts to show a judge, here or upstream."""

    @abstractmethod
    def export(self) -> pd.DataFrame:
        """The texts to judge."""

    @abstractmethod
    def labels(self) -> pd.DataFrame:
        """People's label of each response or pair, by the ids of `export`. A board never serves them."""

    @property
    def caveats(self) -> tuple[str, ...]:
        """Its source's. They are about the source's labels and judges, so a folder with other gold has none."""
        return self.source.caveats if self.source and self.builtin else ()

    @property
    def serves_texts(self) -> bool:
        """Whether a board may hand out the texts."""
        if self.source:
            return not self.source.unlicensed_texts
        return self.has_texts and self.manifest.share_texts

    @property
    def has_public_texts(self) -> bool:
        """Whether any visitor can download the texts, from a board or from their source."""
        return self.source is not None or self.serves_texts

    @property
    def public_criterion(self) -> str | None:
        """One that came from a column is as private as the texts. One that was typed is also in `rated`."""
        manifest = self.manifest
        return manifest.criterion if self.has_public_texts or manifest.criterion == manifest.rated else None

    @property
    def withholds_labels(self) -> bool:
        """Whether a board must keep the labels of single responses to itself."""
        return self.has_own_labels and not (self.builtin or self.manifest.share_texts)

    @property
    def text_urls(self) -> tuple[str, ...]:
        """The upstream files of texts that a board may not hand out."""
        return tuple(upstream.url(path) for upstream, path in self.source.unlicensed_texts) if self.source else ()

    @property
    def needs_download(self) -> bool:
        """Whether no scores can be measured until `download` has run."""
        return self.source is not None and not self.source.is_downloaded(self.settings)

    def download(self) -> None:
        if self.source and self.needs_download:
            self.source.download(self.settings)

    def signature(self, judge: Judge | None = None) -> str:
        prompt = f"|prompt:{judge.prompt}" if judge and judge.prompt else ""
        ids = OPAQUE_IDS if self.hides_ids else ""
        return f"{self.name}@{self.digest}|method:{METHOD_VERSION}|resamples:{RESAMPLES}|seed:{SEED}{ids}{prompt}"

    def reported(self) -> list[Result]:
        """The figures that its paper gives."""
        return reported_results(self.folder, self.figures)

    def shipped(self) -> list[Result]:
        """The results that come with the package, unless the benchmark or method has changed since."""
        return [result for result in shipped_results(self.folder) if result.signature == self.signature()]

    @property
    def ranks_systems(self) -> bool:
        """Whether there are enough systems for a judge to get a tau."""
        return False

    @property
    @abstractmethod
    def files(self) -> ScoreFormat:
        """Reads and writes its score files."""

    # Asking a judge

    @property
    @abstractmethod
    def realizations(self) -> tuple[str, ...]:
        """The ways in which a judge can be asked."""

    @property
    @abstractmethod
    def fields(self) -> tuple[str, ...]:
        """The further fields that could fill a prompt, such as a reference. Known without a download."""

    @abstractmethod
    def calls(self, realization: str, items: Sequence[str], shown: Sequence[str] = ()) -> Iterator[Call]:
        """Of the further fields, a call holds only those that are `shown`."""

    @abstractmethod
    def cell_count(self, realization: str) -> int:
        """The answers that a full run needs, without a download."""

    def call_count(self, realization: str, shown: Sequence[str] | None = None) -> int:
        """The calls of a full run, without a download. Cells with the same request share one."""
        if self.source and (shipped := self.folder / CALL_COUNTS).exists():
            return int(json.loads(shipped.read_bytes())[_asked_as(realization)])
        if self.needs_download or not self.has_texts:
            return self.cell_count(realization)
        return self._count_requests(realization, shown)

    def text_size(self, realization: str) -> TextSize:
        """With our own prompts. A built-in benchmark needs no download for it."""
        if self.builtin:
            return TextSize(**json.loads((self.folder / CALL_COUNTS).read_bytes())["bytes"][_asked_as(realization)])
        self.download()
        return self._measure_texts(realization)

    def write_call_counts(self) -> None:
        counts = {_asked_as(name): self._count_requests(name, None) for name in self.realizations}
        sizes = {_asked_as(name): self._measure_texts(name)._asdict() for name in self.realizations}
        (self.folder / CALL_COUNTS).write_text(json.dumps({**counts, "bytes": sizes}) + "\n", encoding="utf-8")

    def _measure_texts(self, realization: str) -> TextSize:
        if (key := _asked_as(realization)) not in self._text_sizes:
            fields = tuple(name for name in self.fields if name in KNOWN_FIELDS)
            requests = {call.request for call in self.calls(realization, self.items, fields)}
            sizes = [sum(len(text.encode(errors="replace")) for _, text in request) for request in requests]
            longest = np.quantile(sizes or [0], 1 - self.max_lost_share)
            self._text_sizes[key] = TextSize(sum(sizes), int(longest))
        return self._text_sizes[key]

    def _count_requests(self, realization: str, shown: Sequence[str] | None) -> int:
        fields = tuple(name for name in self.fields if name in (KNOWN_FIELDS if shown is None else shown))
        if (key := (REALIZATIONS[realization].compares, fields)) not in self._call_counts:
            self._call_counts[key] = len({call.request for call in self.calls(realization, self.items, fields)})
        return self._call_counts[key]

    @property
    @abstractmethod
    def item_count(self) -> int:
        """The number of instructions or pairs, without a download."""

    @abstractmethod
    def texts_id(self, realization: str, shown: Sequence[str] = ()) -> str:
        """An id of the texts. It changes when stored replies can no longer be reused."""

    @abstractmethod
    def assemble(self, judge: Judge, answers: Answers) -> Scores: ...

    @abstractmethod
    def reasons(self, realization: str, said: Said) -> Reasons:
        """A judge's words, in the shape of its scores' causes."""

    # Measuring a judge

    @property
    @abstractmethod
    def reference_lines(self) -> dict[str, float]:
        """Values of the default metric to compare a judge with, by name."""

    @abstractmethod
    def measure(self, scores: Scores, *, diagnose: bool = True, imported: bool = False) -> Result:
        """`imported` scores are those that a benchmark's authors released, whose calls nobody can make again."""

    @abstractmethod
    def why_partial(self, scores: Scores) -> str | None:
        """Why these scores cover too little for a rank. Quick, unlike `measure`."""

    @abstractmethod
    def warn_if_reversed(self, scores: Scores) -> str | None:
        """A warning for scores that run against the gold, as when lower is better. Quick too."""

    @abstractmethod
    def baselines(self) -> list[Scores]: ...

    @abstractmethod
    def judgments(self, scores: Scores) -> Floats:
        """The values that copy detection compares. All others are NaN."""

    @abstractmethod
    def copy_correlation(self, first: Scores, second: Scores) -> float:
        """Spearman's correlation of two judges' judgments, or NaN if a high one would be no sign of copying."""

    # Breaking a judge's figures down

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The names of what is known of each response or pair, beside its texts and its label."""

    @abstractmethod
    def column(self, name: str) -> Values:
        """One of `columns`, in the shape of `labelled`."""

    @abstractmethod
    def labelled(self) -> Bools:
        """Which responses or pairs have people's label, with a row per item."""

    @abstractmethod
    def measure_slices(self, scores: Scores, parts: Sequence[Bools]) -> tuple[list[Slice], list[str]]:
        """The figures on each part of the labels, and notes on them all."""

    # Comparing judges

    @abstractmethod
    def compare(self, results: Sequence[Result]) -> Comparisons: ...

    @abstractmethod
    def nearest_metric(self, results: Sequence[Result], metric: str) -> str:
        """The metric that analyses of these results follow when asked for `metric`: itself, or else the default."""

    @abstractmethod
    def disagreements(self, first: Result, second: Result, metric: str = "") -> Split:
        """Where two judges differ, and who is right there."""

    @abstractmethod
    def diagnostics(self, result: Result, metric: str) -> Diagnostics:
        """A judge's diagnostics, under the nearest metric wherever they can be made again from its result."""
