"""Opens a benchmark by name or folder, as the track that its manifest names."""

from pathlib import Path

from evaluator.benchmarks.folder import locate, read_manifest
from evaluator.errors import InputError
from evaluator.pairs.track import PairsTrack
from evaluator.ranking.track import RankingTrack
from evaluator.settings import EvaluatorSettings
from evaluator.track import Track

DEFAULT_BENCHMARK = "arena-hard"
TRACKS: dict[str, type[Track]] = {"ranking": RankingTrack, "pairs": PairsTrack}


def open_track(benchmark: str | Path, settings: EvaluatorSettings) -> Track:
    manifest = read_manifest(folder := locate(benchmark))
    try:
        return TRACKS[manifest.track](folder, manifest, settings)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The benchmark in {folder} is damaged ({error}). Restore it, or create it again.") from error
