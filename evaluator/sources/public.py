"""What every public benchmark's module provides: its data, and the judges whose scores its authors released."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.score_files import read_scores
from evaluator.benchmarks.source import DataSource
from evaluator.benchmarks.track import Track
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.judges import ReadOptions


@dataclass(frozen=True)
class Release:
    """Released files that are imported together. `read` downloads them, and gives their judges."""

    title: str
    upstream: Upstream
    paths: tuple[str, ...]
    read: Callable[["Release", Track], list[Scores]]
    model: str | None = None  # names the judge where the files may not

    def judges(self, track: Track) -> list[Scores]:
        return self.read(self, track)

    def read_as_score_files(self, track: Track) -> list[Scores]:
        files = [self.upstream.fetch(path, track.settings) for path in self.paths]
        return read_scores(track, files, ReadOptions(name=self.model, check_range=False))


class PublicBenchmark(DataSource, ABC):
    name: str
    position: int  # among the benchmarks, on the site
    screened = False  # whether copies and files with many blanks are held for the operator
    has_tau_limit = False  # whether implausibly good results are too

    @abstractmethod
    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        """An InputError part-way means that the rest could not be listed."""


def released_judge(track: Track, judge: Judge, cells: pd.DataFrame) -> Scores:
    """A judge from a table of instruction_id, system and score."""
    (scores,) = read_scores(track, [cells], ReadOptions(realization=judge.realization))
    return Scores(judge.model_copy(update={"notes": (*judge.notes, *scores.judge.notes)}), scores.values, scores.causes)
