"""What every public benchmark's module provides: its data, and the judges whose scores its authors released."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.reported import judge_from_paper
from evaluator.benchmarks.score_files import read_scores
from evaluator.benchmarks.source import DataSource
from evaluator.core.errors import InputError
from evaluator.core.files import DISK_FULL, is_disk_full
from evaluator.core.names import bare_model, joined_version
from evaluator.core.realizations import REALIZATIONS, plain_name
from evaluator.core.results import Result
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.scores.rows import ReadOptions
from evaluator.reading.values import is_blank

log = logging.getLogger(__name__)
_INCIDENTAL = {"instruct", "chat", "it", "hf", "reward", "rewardmodel", "model", "rm", "ft", "meta", "v"}


def estimated_megabytes(upstreams: Iterable[Upstream]) -> int:
    """`upstreams` gives the repo of each file. The sum is rounded to two digits."""
    total = sum(upstream.file_mb for upstream in upstreams)
    return max(1, round(float(f"{total:.2g}")))


class Paper(NamedTuple):
    """`title` and `author` are in BibTeX's notation. The year of a paper on arXiv is that of its first version."""

    key: str
    title: str
    author: str
    year: int
    arxiv: str | None = None
    url: str | None = None

    @property
    def link(self) -> str | None:
        return f"https://arxiv.org/abs/{self.arxiv}" if self.arxiv else self.url


class AuthorsPrompt(NamedTuple):
    """How a paper asked one of its judges. The wording is theirs, so we link to it and never copy it."""

    paper: Paper
    nearest: str | None  # of our realizations. None for a judge that we cannot run
    links: tuple[str, ...] = ()  # empty where we know of no released file


def github_links(repo: str, commit: str, *paths: str) -> tuple[str, ...]:
    """`commit` is one at which the files were checked, which need not be the one that the scores are pinned to."""
    return tuple(f"https://github.com/{repo}/blob/{commit}/{quote(path)}" for path in paths)


# The papers whose methods measure each kind of benchmark.
METHOD_PAPERS = {
    "ranking": Paper(
        "justrank", "JuStRank: Benchmarking LLM Judges for System Ranking", "Gera, Ariel and others", 2024, "2412.09569"
    ),
    "pairs": Paper(
        "judgebench",
        "JudgeBench: A Benchmark for Evaluating LLM-based Judges",
        "Tan, Sijun and others",
        2024,
        "2410.12784",
    ),
}


@dataclass(frozen=True)
class LeftOut:
    """A released judge that cannot be imported. The others of its release still are."""

    judge: str
    reason: str

    def __str__(self) -> str:
        return f"{self.judge}: {self.reason}"


def reason_of(error: Exception) -> str:
    """Why something did not import, in words that visitors may see."""
    if is_disk_full(error):
        return DISK_FULL
    if isinstance(error, InputError):
        return error.problems[0]
    log.warning("The importer met %r", error)
    return f"The importer did not expect what it read ({type(error).__name__}); see the log."


@dataclass(frozen=True)
class Release:
    """Released files that are imported together. `read` downloads them, and gives their judges."""

    title: str
    upstream: Upstream
    paths: tuple[str, ...]
    read: Callable[["Release", Benchmark], Sequence[Scores | LeftOut]]
    model: str | None = None  # names the judge where the files may not
    shipped: bool = False  # its judges' results come with the package
    label: str | None = None  # shown in place of the title, which is part of a stored id

    def missing_paths(self, settings: EvaluatorSettings) -> list[str]:
        """The files that reading it would download."""
        return [path for path in self.paths if not self.upstream.on_disk(path, settings)]

    def judges(self, benchmark: Benchmark) -> list[Scores]:
        """Every judge, or else an InputError."""
        judges, left_out = self.usable_judges(benchmark)
        if left_out:
            raise InputError(*map(str, left_out))
        return judges

    def usable_judges(self, benchmark: Benchmark) -> tuple[list[Scores], list[LeftOut]]:
        """An InputError means that none is usable."""
        found = self.read(self, benchmark)
        judges = [each for each in found if isinstance(each, Scores)]
        left_out = [each for each in found if isinstance(each, LeftOut)]
        if not judges:
            raise InputError(*map(str, left_out))
        return judges, left_out

    def read_as_score_files(self, benchmark: Benchmark) -> list[Scores]:
        files = [self.upstream.fetch(path, benchmark.settings) for path in self.paths]
        return read_scores(benchmark, files, ReadOptions(name=self.model, check_range=False))


class PublicBenchmark(DataSource, ABC):
    papers: tuple[Paper, ...] = ()  # those of its texts, its ratings and its released judges
    position: int  # among the benchmarks, on the site
    has_tau_limit = False  # whether implausibly good results are held for the operator

    @property
    def name(self) -> str:
        return self.manifest.name

    @abstractmethod
    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        """An InputError part-way means that the rest could not be listed."""

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        """For one of its released or reported judges. Override it to link to the prompt, or to name another paper."""
        realization = plain_name(judge.realization)
        usual = "vanilla" if self.manifest.track == "pairs" else "numeric"
        paper = self.papers[0] if self.papers else METHOD_PAPERS[self.manifest.track]
        return AuthorsPrompt(paper, realization if realization in REALIZATIONS else usual)

    def ranked_releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        """The releases whose judges cover enough of the benchmark for a rank. Listing them needs no network."""
        return self.releases(settings)


def released_judge(benchmark: Benchmark, judge: Judge, cells: pd.DataFrame) -> Scores:
    """A judge from a table with the columns of its benchmark's score files."""
    known = judge.realization if judge.realization in REALIZATIONS else None  # the authors' own has no range to check
    (scores,) = read_scores(benchmark, [cells], ReadOptions(realization=known))
    return Scores(judge.model_copy(update={"notes": (*judge.notes, *scores.judge.notes)}), scores.values, scores.causes)


def read_judges_of_paper(release: Release, benchmark: Benchmark) -> list[Scores]:
    """A release's judges, under the names that the paper gives them."""
    reported = benchmark.reported()
    judges = release.read_as_score_files(benchmark)
    return [as_in_the_paper(scores, release.model or scores.judge.name, reported) for scores in judges]


def reported_twin(judge: Judge, reported: Sequence[Result]) -> Result | None:
    """The paper's row for the same model and realization. Without a realization, the model's only row."""
    any_way = is_blank(judge.realization or "")
    rows = [row for row in reported if any_way or row.judge.realization == judge.realization]
    model = bare_model(judge.model_id)
    exact = [row for row in rows if bare_model(row.judge.model_id) == model]
    fitting = exact or [row for row in rows if _is_same_model(bare_model(row.judge.model_id), model)]
    return fitting[0] if len(fitting) == 1 else None


def _is_same_model(first: str, second: str) -> bool:
    """One id may add a date or an incidental word."""
    (words, numbers), (other_words, other_numbers) = _parts(first), _parts(second)
    dates = {found[0] for model in (first, second) if (found := re.search(r"-2\d{3}[\d-]*$", model))}
    return numbers == other_numbers and words ^ other_words <= _INCIDENTAL and len(dates) < 2


def _parts(model_id: str) -> tuple[set[str], list[str]]:
    undated = re.sub(r"-(\d{4}-\d\d-\d\d|\d{8}|2\d{3})$", "", joined_version(model_id))
    return set(re.findall(r"[a-z]+", undated)), re.findall(r"\d+", undated)


def as_in_the_paper(scores: Scores, model: str, reported: Sequence[Result]) -> Scores:
    judge = judge_from_paper(model, scores.judge.realization, model)
    if twin := reported_twin(judge, reported):
        judge = twin.judge
    return Scores(judge.model_copy(update={"notes": scores.judge.notes}), scores.values, scores.causes)
