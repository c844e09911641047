"""Opens a benchmark by name or folder, as the track that its manifest names."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from evaluator import sources
from evaluator.benchmarks.folder import BUILTIN, RESERVED_NAMES, locate, read_manifest
from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.track import pairs_track
from evaluator.ranking.track import ranking_track
from evaluator.sources.public import PublicBenchmark

DEFAULT_BENCHMARK = "arena-hard"
TRACKS = {"ranking": ranking_track, "pairs": pairs_track}


@cache
def public_benchmarks() -> dict[str, PublicBenchmark]:
    """The built-in benchmarks by name, in the site's order."""
    names = (module.name for module in pkgutil.iter_modules(sources.__path__))
    modules = (importlib.import_module(f"{sources.__name__}.{name}") for name in names)
    found = [benchmark for module in modules for benchmark in getattr(module, "BENCHMARKS", ())]
    return {benchmark.name: benchmark for benchmark in sorted(found, key=lambda benchmark: benchmark.position)}


def public_benchmark(track: Track) -> PublicBenchmark | None:
    """The built-in benchmark that a track is, or replaces the gold of. None for someone's own."""
    public = public_benchmarks().get(track.name)
    return public if track.benchmark.source is public or track.name in RESERVED_NAMES else None


def open_public_tracks(settings: EvaluatorSettings) -> list[Track]:
    return [open_track(BUILTIN / name, settings) for name in public_benchmarks()]


def open_track(benchmark: str | Path, settings: EvaluatorSettings) -> Track:
    folder = locate(benchmark)
    manifest = read_manifest(folder)
    source = next((each for each in public_benchmarks().values() if each.key == manifest.upstream), None)
    try:
        track = TRACKS[manifest.track](folder, manifest, settings, source)
        track.signature()  # reads the files that opening did not
        return track
    except (OSError, ValueError, KeyError) as error:
        cure = "If its files were changed, restore it or create it again; if not, this is a fault of Judgeboard's."
        raise InputError(f"The benchmark in {folder} cannot be opened ({error}). {cure}") from error
