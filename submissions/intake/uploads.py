"""Reads an upload into the form in which it is stored. A served board does this in a worker process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.names import fold
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.inputs.scores import Continued, read_input
from evaluator.reading.scores.rows import ReadOptions
from evaluator.sources.catalog import open_benchmark

# In characters. A shorter text may be in a prompt by chance, and a long one is often quoted only in part.
SHORTEST_QUOTE, QUOTE_START = 20, 80


class PackedScores(NamedTuple):
    judges: list[Judge]
    packed: bytes  # their scores, as they are stored
    notes: list[str]


@dataclass(frozen=True)
class UploadReader:
    named: Benchmark | None
    folders: Mapping[str, Path]  # of the board's benchmarks, by name; a worker opens them only if it must
    settings: EvaluatorSettings
    options: ReadOptions
    file_name: str  # as its sender had it
    earlier: Continued
    has_model_id: bool

    def read(self, file: Path) -> tuple[dict[str, PackedScores], list[str]]:
        """The scores by benchmark, and notes on the upload as a whole."""
        judges, notes = read_input(
            [file],
            self.options,
            self.settings,
            cache(lambda: [open_benchmark(folder, self.settings) for folder in self.folders.values()]),
            [self.named] if self.named else [],
            file_name=self.file_name,
            has_model_id=self.has_model_id,
            earlier=self.earlier,
        )
        judges = {
            benchmark: [_without_private_texts(benchmark, each) for each in scores]
            for benchmark, scores in judges.items()
        }
        uploads = {
            benchmark.name: PackedScores(
                [each.judge for each in scores], benchmark.files.pack(scores), _notes(benchmark, scores)
            )
            for benchmark, scores in judges.items()
        }
        return uploads, notes


def _without_private_texts(benchmark: Benchmark, scores: Scores) -> Scores:
    """A prompt may hold examples from the benchmark, and a score file brings it along without being asked to."""
    judge = scores.judge
    if not judge.template or benchmark.has_public_texts or not benchmark.has_texts:
        return scores
    prompt = fold(" ".join([judge.template, *(judge.sections or {}).values()]))
    texts = (fold(text) for text in set(benchmark.export().to_numpy().ravel()) if isinstance(text, str))
    if not any(len(text) >= SHORTEST_QUOTE and text[:QUOTE_START] in prompt for text in texts):
        return scores
    note = f"Its prompt is not published, since it quotes a text that {benchmark.title} keeps private."
    return scores.described(asked_model=None, template=None, sections=None, criterion=None, notes=(*judge.notes, note))


def _notes(benchmark: Benchmark, judges: Sequence[Scores]) -> list[str]:
    notes = []
    for scores in judges:
        remarks = (benchmark.why_partial(scores), benchmark.warn_if_reversed(scores))
        notes += [f"{scores.judge.label}: {remark}" for remark in remarks if remark]
    return notes + list(dict.fromkeys(note for scores in judges for note in scores.judge.notes))
