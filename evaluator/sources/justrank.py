"""JuStRank's scores (Gera et al., arXiv 2412.09569): one file, read a judge at a time."""

from collections.abc import Iterator

import numpy as np

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.realizations import realization_named
from evaluator.core.scores import Scores
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import read_table
from evaluator.reading.judges import ReadOptions, spellings
from evaluator.reading.table import Findings, Table
from evaluator.sources.papers import as_in_the_paper
from evaluator.sources.public import LeftOut, Release, reason_of
from evaluator.stats.arrays import Ints

JUSTRANK = Upstream("ibm-research/justrank_judge_scores", "b2863dc58936b7c5d8380c802601c21f26d48d2e")
SCORES_PATH = "data/test-00000-of-00001.parquet"


def _read_judges(_: Release, track: Track) -> list[Scores | LeftOut]:
    table = read_table(JUSTRANK.fetch(SCORES_PATH, track.settings), track.settings)
    table.findings.raise_problems()
    reported = track.benchmark.reported()
    found: list[Scores | LeftOut] = []
    taken: dict[str, str] = {}  # a label on the board, and the file's name for that judge
    for model, way, rows in _judges_of(Fields(table, Vocabulary())):
        label = quoted(f"{model} · {way}" if way else model)
        try:
            if not model:
                raise InputError(f"Some rows name no judge, the first at {table.where(rows[0])}.")
            scores = as_in_the_paper(_read_rows(track, table, rows), model, reported)
            if scores.judge.label in taken:
                raise InputError(f"It seems to be the same judge as {taken[scores.judge.label]}.")
        except Exception as error:
            found.append(LeftOut(label, reason_of(error)))
        else:
            taken[scores.judge.label] = label
            found.append(scores)
    return found


def _judges_of(fields: Fields) -> Iterator[tuple[str, str, Ints]]:
    """Each model and realization, with its rows."""
    model_codes, models = spellings(fields["judge"])
    way_codes, spelt = spellings(fields["realization"])
    ways, merged = np.unique([realization_named(text) or "" for text in spelt], return_inverse=True)
    keys = model_codes * len(ways) + merged[way_codes]
    for key in np.unique(keys):
        model, way = divmod(int(key), len(ways))
        yield models[model], str(ways[way]), np.flatnonzero(keys == key)


def _read_rows(track: Track, table: Table, rows: Ints) -> Scores:
    own_table = Table(table.take(rows).parts, Findings())
    (scores,) = track.files.read(Fields(own_table, Vocabulary()), ReadOptions(check_range=False))
    return scores


JUSTRANK_SCORES = Release("JuStRank's scores", JUSTRANK, (SCORES_PATH,), _read_judges)
