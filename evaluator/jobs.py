"""The parts of a run: each benchmark or table of responses, with the files that it gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from evaluator.api import Benchmarks, open_named
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.score_files import texts_hash
from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.core.options import option
from evaluator.core.outputs import check_path
from evaluator.core.provenance import TEMPLATE_HEADER, OwnPrompt, Provenance
from evaluator.core.scores import Cause, Scores, Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.core.tables import TABLE_FORMATS, table_bytes
from evaluator.judges.config import JudgeConfig
from evaluator.judges.functions.judge import FunctionRun
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.progress import Watcher, usage_in_words
from evaluator.judges.running.judge_output import write_judge_file
from evaluator.judges.running.run import ModelRun, check_runnable
from evaluator.judges.running.score_output import ScoreOutput
from evaluator.ranking.responses import Responses
from evaluator.sources.catalog import DEFAULT_BENCHMARK


@dataclass(frozen=True)
class ScoreFile:
    path: Path
    source: Benchmark | Responses
    scores: Scores
    provenance: Provenance
    preview: int | None
    new_calls: int
    reused_calls: int
    judge_file: Path | None = None

    @property
    def usage(self) -> Usage:
        return self.scores.judge.usage or Usage()

    def to_frame(self) -> pd.DataFrame:
        source, scores = self.source, self.scores
        frame = (
            source.files.to_table([scores]).to_pandas()
            if isinstance(source, Benchmark)
            else source.to_frame(scores, self.preview)
        )
        if scores.reasons is not None:
            # Added only here, so that no table that a board stores can have the column.
            reasons = scores.reasons[np.nonzero(scores.causes != Cause.ABSENT)]
            frame.insert(
                list(frame.columns).index("score" if "score" in frame else "score_b") + 1,
                "reason",
                pd.Series(reasons, dtype="string"),
            )
        once = {"judge_usage": self.usage.model_dump_json(exclude_defaults=True)}
        if scores.judge.template:
            once[TEMPLATE_HEADER] = OwnPrompt.model_validate(scores.judge, from_attributes=True).to_cell()
        first_rows = {header: pd.Series([cell] + [None] * (len(frame) - 1)) for header, cell in once.items()}
        return frame.assign(judge_record=self.provenance.to_cell(), **first_rows)


@dataclass(frozen=True)
class Job:
    """One benchmark, or one table of responses, and its score file."""

    source: Benchmark | Responses
    out: Path
    instructions: int | None
    watcher: Watcher
    template_file: str | None = None
    inputs: Sequence[Path] = ()

    @property
    def output(self) -> ScoreOutput:
        return ScoreOutput(
            self.out,
            preview=self.instructions if self._is_preview() else None,
            on_copy=lambda copy: self.watcher.on_note(f"The earlier score file is kept as {copy}."),
        )

    def _is_preview(self) -> bool:
        if self.instructions is None:
            return False
        items = self.source.item_count if isinstance(self.source, Benchmark) else len(self.source.shuffled_items())
        return self.instructions < items

    @property
    def run_file(self) -> Path:
        return ScoreOutput(self.out).run_file

    def keeping_earlier_scores(self) -> Watcher:
        """Copies the score file aside, before new rules for reading replies change some of its scores."""

        def on_reread(changed: int) -> None:
            scores = counted(changed, "stored score")
            self.watcher.on_note(f"This release reads replies by newer rules, which change {scores}.")
            if self.output.existing():
                self.output.keep_copy()

        return replace(self.watcher, on_reread=on_reread)

    def write(self, finished: ModelRun | FunctionRun, *, reasons: bool) -> ScoreFile:
        note = self.watcher.on_note
        if isinstance(finished, ModelRun):
            scores = finished.scores(with_reasons=reasons)
        elif failed := int(((scores := finished.scores()).causes == Cause.CALL_FAILED).sum()):
            note(f"Errors left {counted(failed, 'response')} unscored. Repeat the command to ask for those again.")
        new = sum(call.cell in finished.store.added for call in finished.calls)
        reused = len(finished.calls) - new
        file = ScoreFile(self.out, self.source, scores, self._provenance(finished), self.output.preview, new, reused)
        self.output.write(table_bytes(file.to_frame(), self.out))
        note(
            f"Wrote {self.out}: {counted(new, 'new call')} and {reused:,} reused. So far: {usage_in_words(file.usage)}."
        )
        if isinstance(finished, ModelRun) and (judge := JudgeFile.of(scores.judge, None, finished.workload.fields)):
            return replace(file, judge_file=write_judge_file(judge, self.out, finished.store, self.inputs, note))
        return file

    def _provenance(self, finished: ModelRun | FunctionRun) -> Provenance:
        source, record = self.source, finished.provenance().model_copy(update={"template": self.template_file})
        if isinstance(source, Benchmark):
            return record.model_copy(update={"benchmark": source.name, "texts": texts_hash(source)})
        return record.model_copy(update={"anchor": source.anchor})


def benchmark_jobs(named: Benchmarks, out: Path, config: JudgeConfig, watcher: Watcher) -> list[Job]:
    benchmarks = open_named(named or DEFAULT_BENCHMARK, EvaluatorSettings.load())
    is_a_file = out.suffix.lower() in TABLE_FORMATS or out.is_file()
    if len(benchmarks) == 1 and (is_a_file or not out.is_dir()):
        return [Job(benchmarks[0], out, config.instructions, watcher)]
    if is_a_file:
        folder = option("out", str(out.with_suffix("")))
        raise InputError(f"Several benchmarks need a folder for their score files. Write {folder}.")
    if len({benchmark.name for benchmark in benchmarks}) < len(benchmarks):
        raise InputError("Two of these benchmarks have the same name, and would share a score file. Run them apart.")
    suiting_all = [name for name in benchmarks[0].realizations if all(name in each.realizations for each in benchmarks)]
    if len(benchmarks) > 1:
        if config.realization not in suiting_all:
            raise InputError(
                f"Not all of these benchmarks can be judged as {config.realization}. Choose {', '.join(suiting_all)}."
            )
        for benchmark in benchmarks:
            if not ScoreOutput(out / f"{benchmark.name}.csv").run_file.exists():  # a begun run keeps its template
                check_runnable(benchmark, config)
    return [Job(benchmark, out / f"{benchmark.name}.csv", config.instructions, watcher) for benchmark in benchmarks]


def check_jobs(jobs: list[Job], config: JudgeConfig, inputs: list[Path], *, reasons: bool) -> None:
    """Checks every job before any call is made."""
    if reasons and config.realization in ("reward", "token_probs"):
        cure = f"Leave {option('reasons')} out, or try pass_fail."
        raise InputError(f"As {config.realization}, a judge gives no reasons. {cure}")
    for job in jobs:
        check_path(job.out, TABLE_FORMATS, inputs)
        job.output.check()
