"""`python -m evaluator.sources.ship` rewrites what the package ships for the benchmarks with rated responses.

That is the systems' mean ratings, the responses' lengths, and the results of the released judges and baselines.
It is all computed from the pinned sources, and holds no text and no rating of a single response.
"""

import shutil
import tempfile
from pathlib import Path

from evaluator.benchmarks.folder import BUILTIN
from evaluator.benchmarks.shipped import write_shipped
from evaluator.benchmarks.source import RatedSource
from evaluator.benchmarks.track import Track
from evaluator.core.results import BASELINE, Result
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.create import create
from evaluator.reading.columns import Vocabulary
from evaluator.sources.catalog import open_track, public_benchmarks

FOLDER_FILES = ("gold.csv", "wins.csv", "instructions.csv", "features.parquet")


def write_folder(source: RatedSource, folder: Path, settings: EvaluatorSettings) -> None:
    rated = source.rated_responses(settings)
    gold = rated[["instruction_id", "system", "score"]]
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        create(draft, gold, settings, Vocabulary(), responses=rated.drop(columns="score"))
        for name in FOLDER_FILES:
            shutil.copyfile(draft / name, folder / name)


def measure_afresh(track: Track) -> list[Result]:
    releases = public_benchmarks()[track.name].releases(track.settings)
    results = [track.measurer.measure(scores) for release in releases for scores in release.judges(track)]
    results += [
        track.measurer.measure(scores).model_copy(update={"reason": BASELINE}) for scores in track.measurer.baselines()
    ]
    return [_without_single_responses(result) for result in results]


def _without_single_responses(result: Result) -> Result:
    diagnostics = result.diagnostics.model_copy(update={"disagreements": None})
    return result.model_copy(update={"diagnostics_json": diagnostics.to_json()})


def main() -> None:
    settings = EvaluatorSettings.load()
    for name, source in public_benchmarks().items():
        if isinstance(source, RatedSource):
            write_folder(source, BUILTIN / name, settings)
            track = open_track(BUILTIN / name, settings)
            results = measure_afresh(track)
            write_shipped(track.folder, results, track.metrics)
            print(f"{name}: wrote {len(results)} results, as {track.signature()}")


if __name__ == "__main__":
    main()
