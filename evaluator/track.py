"""The one interface through which the runner, the queue and the site use a benchmark of either track."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from evaluator.benchmarks.folder import BUILTIN, Manifest
from evaluator.benchmarks.reported import reported_results
from evaluator.benchmarks.shipped import shipped_results
from evaluator.benchmarks.source import DataSource
from evaluator.errors import InputError
from evaluator.reading.columns import Fields
from evaluator.reading.judges import ReadOptions
from evaluator.reading.table import Findings, Part, Table, cells_of
from evaluator.results import METHOD_VERSION, Result
from evaluator.scores import Cause, Judge, Scores
from evaluator.settings import EvaluatorSettings
from evaluator.stats.arrays import Ints
from evaluator.stats.resampling import RESAMPLES, SEED

NO_PANELS = "Panels combine rankings of systems. Choose a system-ranking benchmark."
_JUDGES = TypeAdapter(list[Judge])


class Call(NamedTuple):
    """One question to a judge. `fields` fill the prompt; `slot` tells the calls of one item apart."""

    item: str
    slot: str
    fields: Mapping[str, str]


Answers = Mapping[tuple[str, str], tuple[float | None, Cause]]


class Track(ABC):
    """A benchmark, with the way in which judges are read, run and measured on it."""

    kind: ClassVar[str]
    metrics: tuple[str, ...]  # the figures that can rank a board, the default first
    realizations: ClassVar[tuple[str, ...]]  # those that an endpoint can be run in

    def __init__(
        self, folder: Path, manifest: Manifest, settings: EvaluatorSettings, source: DataSource | None
    ) -> None:
        self.folder, self.manifest, self.settings = folder, manifest, settings
        self.name, self.source = manifest.name, source
        self.builtin = folder.parent == BUILTIN

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @property
    @abstractmethod
    def figures(self) -> tuple[str, ...]:
        """Every figure that a result has."""

    @property
    @abstractmethod
    def items(self) -> list[str]:
        """The ids of the instructions or pairs."""

    @property
    @abstractmethod
    def reference_lines(self) -> dict[str, float]: ...

    @property
    @abstractmethod
    def runnable(self) -> bool:
        """Whether there are texts to show an endpoint."""

    @property
    @abstractmethod
    def size(self) -> str:
        """How much there is to judge, in words."""

    @abstractmethod
    def call_count(self, realization: str) -> int:
        """The calls of a full run, without a download."""

    @property
    def missing(self) -> bool:
        """Whether scores cannot be measured before a download."""
        return self.source is not None and not self.source.is_downloaded(self.settings)

    def fetch(self) -> None:
        """Downloads whatever is missing."""
        if self.source and self.missing:
            self.source.download(self.settings)

    @property
    def serves_texts(self) -> bool:
        """Whether a board may hand out the texts."""
        return self.runnable and self.manifest.share_texts

    @property
    def upgrade_note(self) -> str | None:
        """What a folder from an earlier release lacks, and how to get it."""
        return None

    def gold_table(self) -> pd.DataFrame | None:
        """Each system's human value, on a benchmark that ranks systems."""
        return None

    def system_table(self, result: Result) -> pd.DataFrame | None:
        """A judge's score for each system under each aggregation, on a benchmark that ranks systems."""
        return None

    @abstractmethod
    def read(self, fields: Fields, options: ReadOptions) -> list[Scores]:
        """Every judge of a table, or an InputError with every problem."""

    @abstractmethod
    def columns(self, scores: Scores) -> dict[str, pa.Array]:
        """The scores as `read` takes them."""

    @abstractmethod
    def measure(self, scores: Scores, *, diagnose: bool = True) -> Result: ...

    @abstractmethod
    def why_partial(self, scores: Scores) -> str | None:
        """Why these scores cover too little for a rank. Quick, unlike `measure`."""

    @abstractmethod
    def baselines(self) -> list[Scores]: ...

    @abstractmethod
    def example(self) -> Scores:
        """Real scores of no merit, for trying out a submission."""

    @abstractmethod
    def template(self) -> pd.DataFrame: ...

    @abstractmethod
    def export(self) -> pd.DataFrame:
        """The texts to judge."""

    @abstractmethod
    def calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        """What a judge is asked, item by item."""

    def texts_id(self, realization: str) -> str:
        """Changes when stored replies no longer answer this benchmark's calls."""
        return self.digest

    @abstractmethod
    def assemble(self, judge: Judge, answers: Answers) -> Scores: ...

    @abstractmethod
    def compare(self, results: Sequence[Result]) -> dict[str, Any]:
        """The analyses across judges, as JSON."""

    @abstractmethod
    def disagreements(self, first: Result, second: Result) -> dict[str, Any]:
        """Where two judges differ, and who is right there."""

    def best_panel(self, results: Sequence[Result]) -> dict[str, Any]:
        """The search for the best combination of judges."""
        return {"declined": NO_PANELS}

    def combine(self, members: Sequence[Scores]) -> dict[str, Any]:
        """One combination of judges, measured."""
        raise InputError(NO_PANELS)

    def check_own_system(self, name: str) -> None:  # noqa: B027 - only systems can be one's own
        """Refuses an `own_system` that the benchmark does not have."""

    def unscored_share(self, scores: Scores, *, partial: bool) -> tuple[float, str]:
        """The largest share of blanks that could have bought a rank, and where they are."""
        return 0.0, ""

    def signature(self, judge: Judge | None = None) -> str:
        prompt = f"|prompt:{judge.prompt}" if judge and judge.prompt else ""
        return f"{self.name}@{self.digest}|method:{METHOD_VERSION}|resamples:{RESAMPLES}|seed:{SEED}{prompt}"

    def reported(self) -> list[Result]:
        return reported_results(self.folder, self.figures)

    def shipped(self) -> list[Result]:
        """The results that come with the package, unless the benchmark or method has changed since."""
        return [result for result in shipped_results(self.folder) if result.signature == self.signature()]

    def to_table(self, judges: Sequence[Scores]) -> pa.Table:
        """A valid score file of these judges."""
        tables = []
        for scores in judges:
            columns, judge = self.columns(scores), scores.judge
            rows = len(next(iter(columns.values())))
            who = {"judge": judge.name, "realization": judge.realization, "judge_prompt": judge.prompt}
            tables.append(
                pa.table(columns | {name: pa.repeat(pa.scalar(text, pa.string()), rows) for name, text in who.items()})
            )
        return pa.concat_tables(tables)

    def pack(self, judges: Sequence[Scores], judge_id: str = "") -> bytes:
        """Parquet with a row group per judge, and everything else known about the judges in its metadata."""
        tables = [self.to_table([scores]) for scores in judges]
        tables = [table.append_column("judge_id", pa.repeat(judge_id, len(table))) for table in tables]
        metadata = {"judgeboard": _JUDGES.dump_json([scores.judge for scores in judges], exclude_defaults=True)}
        with pq.ParquetWriter(
            out := io.BytesIO(), tables[0].schema.with_metadata(metadata), compression="zstd"
        ) as writer:
            for table in tables:
                writer.write_table(table, row_group_size=max(len(table), 1))
        return out.getvalue()

    def unpack(self, packed: bytes) -> list[Scores]:
        """Cells are matched by name, so this also works after the benchmark has changed."""
        file = pq.ParquetFile(io.BytesIO(packed))
        options = ReadOptions(check_range=False)
        judges = []
        for group, judge in enumerate(_JUDGES.validate_json(file.schema_arrow.metadata[b"judgeboard"])):
            table = file.read_row_group(group)
            cells = cells_of(table.column_names, (column.combine_chunks() for column in table.columns))
            fields = Fields(Table([Part(cells, np.arange(1, len(table) + 1), "row")], Findings()), options.vocabulary)
            (scores,) = self.read(fields, options)
            judges.append(Scores(judge, scores.values, scores.causes))
        return judges


def cause_labels(causes: Ints) -> pa.Array:
    """The `unscored` column: null for a scored cell."""
    return pa.array([None, *(cause.label for cause in list(Cause)[1:])], pa.string()).take(pa.array(causes))
