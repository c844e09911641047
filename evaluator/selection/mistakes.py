"""All that a judge gets wrong on the choosing part, as a table with the texts, its reasons and the reviewers' notes."""

import numpy as np
import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.reviewer_notes import read_notes
from evaluator.core.names import fold
from evaluator.core.scores import Cause, Scores
from evaluator.pairs.data import PairsData
from evaluator.pairs.mistakes import verdict_in_words
from evaluator.ranking.data import RankingData
from evaluator.ranking.figures import PAIR_ACCURACY
from evaluator.ranking.mistakes import FAR, response_errors
from evaluator.selection.parts import PairsPart, Part, ResponsesPart
from evaluator.stats.agreement import HUMAN_TIE, centred_ranks


def mistakes_table(benchmark: Benchmark, part: Part, scores: Scores) -> pd.DataFrame:
    if isinstance(benchmark, PairsData) and isinstance(part, PairsPart):
        return _wrong_pairs(benchmark, part, scores)
    assert isinstance(benchmark, RankingData)
    assert isinstance(part, ResponsesPart)
    return _wrong_responses(benchmark, part, scores)


def _unscored(causes: list[int]) -> str:
    return f"unscored: {Cause(max(causes)).label}"


def _wrong_responses(benchmark: RankingData, part: ResponsesPart, scores: Scores) -> pd.DataFrame:
    human, own = part.labels, Scores.of(scores.judge, scores.values[part.rows])
    errors = np.nan_to_num(response_errors(benchmark, own, human, ~np.isnan(own.values + human)))
    if part.is_pass_fail:
        kinds = np.where(human < 0.5, "false pass", "false fail")
    else:
        kinds = np.where(np.greater(*centred_ranks(own.values, human)), "too high", "too low")
    kinds = np.where(errors >= FAR, kinds, "").astype(object)
    if part.metric == PAIR_ACCURACY:
        lost = (human[:, :, None] - human[:, None] >= HUMAN_TIE) & (own.values[:, :, None] < own.values[:, None])
        kinds[(kinds == "") & lost.any(axis=2)] = "below a worse response"
        kinds[(kinds == "") & lost.any(axis=1)] = "above a better response"
    for at, column in np.argwhere(part.unscored(scores)):
        kinds[at, column] = _unscored([scores.causes[part.rows[at], column]])
    texts, notes = benchmark.texts(), read_notes(benchmark.folder)
    rows = []
    for at, column in np.argwhere(kinds != "")[np.argsort(-errors[kinds != ""], kind="stable")]:
        row, system = part.rows[at], benchmark.gold.systems[column]
        item = benchmark.stored_ids[row]
        reason = None if scores.reasons is None else scores.reasons[row, column]
        verdicts = (kinds[at, column], human[at, column], own.values[at, column])
        said = (reason, notes.get((fold(item), fold(system))))
        shown = (texts.instructions[item], texts.responses[item, system])
        further = (values[item, system] for values in texts.fields.values())
        rows.append((benchmark.items[row], system, *verdicts, *said, *shown, *further))
    columns = ["instruction_id", "system", "mistake", "label", "score", "reason", "notes", "instruction", "response"]
    return pd.DataFrame(rows, columns=[*columns, *texts.fields])


def _wrong_pairs(benchmark: PairsData, part: PairsPart, scores: Scores) -> pd.DataFrame:
    points, unscored, notes = part.points(scores), part.unscored(scores), read_notes(benchmark.folder)
    rows = []
    for at in np.argsort(points, kind="stable")[: (points <= 0).sum()]:
        row = int(part.rows[at])
        pair = benchmark.pairs[row]
        mistake = _unscored(scores.causes[row].tolist()) if unscored[at] else verdict_in_words(scores, row)
        leads = ("With A first", "With B first, and called A") if np.isnan(scores.values[row, 2:]).all() else "AB"
        said = zip(leads, (None, None) if scores.reasons is None else scores.reasons[row], strict=True)
        reason = "\n\n".join(f"{lead}: {words}" for lead, words in said if words)
        about = (mistake, "A" if pair.a_is_right else "B", reason, notes.get((fold(pair.pair_id), "")))
        texts = (pair.question, pair.response_a, pair.response_b, *map(pair.fields.get, benchmark.fields))
        rows.append((benchmark.items[row], *about, *texts))
    columns = ["pair_id", "mistake", "label", "reason", "notes", "instruction", "response_a", "response_b"]
    return pd.DataFrame(rows, columns=[*columns, *benchmark.fields])
