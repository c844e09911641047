"""Opens a benchmark by name or folder, and finds the scores behind its shipped results."""

import importlib
import pkgutil
from difflib import SequenceMatcher
from functools import cache, lru_cache
from pathlib import Path

from evaluator import sources
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import BUILTIN, RESERVED_NAMES, locate, read_manifest
from evaluator.core.errors import InputError
from evaluator.core.names import fold, quoted
from evaluator.core.realizations import plain_name
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.benchmark import PairsBenchmark
from evaluator.ranking.benchmark import RankingBenchmark
from evaluator.sources.public import PublicBenchmark, Release

DEFAULT_BENCHMARK = "arena-hard"
KINDS: dict[str, type[Benchmark]] = {"ranking": RankingBenchmark, "pairs": PairsBenchmark}


@cache
def public_benchmarks() -> dict[str, PublicBenchmark]:
    """The built-in benchmarks by name, in the site's order."""
    names = (module.name for module in pkgutil.iter_modules(sources.__path__))
    modules = (importlib.import_module(f"{sources.__name__}.{name}") for name in names)
    found = [benchmark for module in modules for benchmark in getattr(module, "BENCHMARKS", ())]
    return {benchmark.name: benchmark for benchmark in sorted(found, key=lambda benchmark: benchmark.position)}


def public_benchmark(benchmark: Benchmark) -> PublicBenchmark | None:
    """The built-in benchmark that this one is, or replaces the gold of. None for someone's own."""
    public = public_benchmarks().get(benchmark.name)
    return public if benchmark.source is public or benchmark.name in RESERVED_NAMES else None


def open_public_benchmarks(settings: EvaluatorSettings) -> list[Benchmark]:
    return [open_benchmark(BUILTIN / name, settings) for name in public_benchmarks()]


def open_benchmark(name_or_folder: str | Path, settings: EvaluatorSettings) -> Benchmark:
    folder = locate(name_or_folder)
    manifest = read_manifest(folder)
    source = next((each for each in public_benchmarks().values() if each.manifest.upstream == manifest.upstream), None)
    try:
        benchmark = KINDS[manifest.track](folder, manifest, settings, source)
        benchmark.signature()  # reads the files that opening did not
        return benchmark
    except (OSError, ValueError, KeyError) as error:
        cure = "If its files were changed, restore it or create it again; if not, this is a fault of Judgeboard's."
        raise InputError(f"The benchmark in {folder} cannot be opened ({error}). {cure}") from error


def shipped_scores(benchmark: Benchmark, judge: Judge) -> Scores:
    for release in _likeliest_first(benchmark, judge):
        for scores in _judges_of(benchmark, release.title):
            if _released_label(scores.judge) == _released_label(judge):
                return scores.described(realization=judge.realization)
    raise InputError(f"No release of {benchmark.title} has the scores of {quoted(judge.label)}. Reload the table.")


def has_shipped_scores(benchmark: Benchmark, judge: Judge) -> bool:
    """Whether the judge's release can be read without the network."""
    return any(not release.missing_paths(benchmark.settings) for release in _likeliest_first(benchmark, judge)[:1])


def _shipped_releases(benchmark: Benchmark) -> dict[str, Release]:
    releases = public_benchmarks()[benchmark.name].ranked_releases(benchmark.settings)
    return {release.title: release for release in releases if release.shipped}


def _likeliest_first(benchmark: Benchmark, judge: Judge) -> list[Release]:
    """The releases, those most likely to hold the judge first. A paper may spell a model's name differently."""

    def likeness(release: Release) -> tuple[float, float]:
        return _similarity(release.model or "", judge.name), _similarity(release.title, _released_label(judge))

    return sorted(_shipped_releases(benchmark).values(), key=likeness, reverse=True)


def _released_label(judge: Judge) -> str:
    return f"{judge.name} · {plain_name(judge.realization)}"


def _similarity(first: str, second: str) -> float:
    return SequenceMatcher(None, fold(first), fold(second)).ratio()


@lru_cache(maxsize=128)
def _judges_of(benchmark: Benchmark, title: str) -> list[Scores]:
    return _shipped_releases(benchmark)[title].judges(benchmark)
