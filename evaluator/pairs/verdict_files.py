"""Reads a table of verdicts, or of scores for both responses, against a benchmark."""

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.names import letters_and_digits, quoted
from evaluator.core.scores import Cause, Judge, Scores
from evaluator.pairs.benchmark import PairBenchmark
from evaluator.reading.columns import Fields
from evaluator.reading.judges import (
    ReadOptions,
    causes_of_blanks,
    drop_repeats,
    judge_numbers,
    match_ids,
    number_reader,
    split_judges,
)
from evaluator.reading.values import is_blank, preference
from evaluator.stats.arrays import Floats, Ints

ORDERS = dict.fromkeys(("ab", "original", "forward", "first", "normal"), 0)
ORDERS |= dict.fromkeys(("ba", "swapped", "reverse", "reversed", "second", "flipped"), 1)
PICKS = {"a": 1, "first": 1, "b": -1, "second": -1, "draw": 0}


def from_single_scores(judge: Judge, scores: Floats, causes: Ints) -> Scores:
    """The verdicts that follow from scoring A and B alone. `causes` has the shape of `scores`."""
    verdict = np.sign(scores[:, 0] - scores[:, 1])
    causes = np.where(np.isnan(scores), causes, causes[:, ::-1])  # a score is of no use without the other
    causes = np.where(np.isnan(verdict)[:, None], causes, Cause.SCORED).astype(np.uint8)
    return Scores(judge, np.column_stack([verdict, 0 - verdict, scores]), causes)


def read_verdicts(benchmark: PairBenchmark, fields: Fields, options: ReadOptions) -> list[Scores]:
    table, pairs = fields.table, len(benchmark.pairs)
    by_decision, with_scores = fields.has("decision"), fields.has("score_a", "score_b")
    if not fields.has("pair_id") or not (fields.has("order") if by_decision else with_scores):
        raise InputError(
            f"A file for {benchmark.name} has the columns pair_id, order, decision or pair_id, score_a, score_b, or is "
            f"one of JudgeBench's own outputs. This has {fields.shown}. Rename them, or map them with --column."
        )
    items = match_ids(table, fields["pair_id"], benchmark.ids, "pair", benchmark.name)
    given = np.full((len(table), 3), np.nan)
    split = split_judges(fields, options, benchmark.settings)
    if with_scores:
        reader, numbers = number_reader(table), judge_numbers(table, split)
        for column, name in ((1, "score_a"), (2, "score_b")):
            given[:, column] = reader.read(fields[name], name, words=True, judges=numbers)
        given *= -1 if options.lower_is_better else 1
    orders = _orders(fields) if by_decision else np.zeros(len(table), int)
    if by_decision:
        given[:, 0] = _decisions(fields)
    blanks = causes_of_blanks(fields)

    def judged(judge: Judge, rows: Ints) -> Scores:
        rows = rows[(items[rows] >= 0) & (orders[rows] >= 0)]
        kept, repeats = drop_repeats(
            table,
            rows,
            2 * items[rows] + orders[rows],
            given[rows],
            lambda at: f"pair {quoted(fields['pair_id'][rows[at]])}",
        )
        rows = rows[kept]
        judge = judge.model_copy(update={"notes": (*table.findings.notes, *repeats)})
        if not rows.size and not table.findings.problems:
            table.findings.problems.append(f"{quoted(judge.label)} judges no pair of {benchmark.name}. Drop its rows.")
        values, causes = np.full((pairs, 4), np.nan), np.full((pairs, 2), Cause.ABSENT, np.uint8)
        values[items[rows], 2:] = given[rows, 1:]
        causes[items[rows], orders[rows]] = blanks[rows]
        if not by_decision:
            return from_single_scores(judge, values[:, 2:], causes[:, [0, 0]])
        values[items[rows], orders[rows]] = given[rows, 0]
        causes[~np.isnan(values[:, :2])] = Cause.SCORED
        return Scores(judge, values, causes)

    judges = [judged(judge, rows) for judge, rows in split]
    table.findings.raise_problems()
    return judges


def _orders(fields: Fields) -> Ints:
    table, column = fields.table, fields["order"]

    def key(text: str) -> str:
        return letters_and_digits(text.strip().removesuffix(".0"))

    counted_from_zero = "0" in map(key, column.distinct())
    known = ORDERS | ({"0": 0, "1": 1} if counted_from_zero else {"1": 0, "2": 1})
    orders: Ints = column.map(lambda text: known.get(key(text), -1))
    table.findings.add(
        np.flatnonzero(orders < 0),
        lambda row: f"{table.where(row)}: the order {quoted(column[row])} is unknown. Write AB or BA.",
    )
    return orders


def _decisions(fields: Fields) -> Floats:
    table, column = fields.table, fields["decision"]

    def verdict(text: str) -> float:
        if is_blank(text):
            return np.nan
        found = PICKS.get(letters_and_digits(text), preference(text))
        return np.inf if found is None else float(np.sign(found))

    decisions: Floats = column.map(verdict, float)
    cure = "Write A>B, B>A or A=B, or leave it blank."
    table.findings.add(
        np.flatnonzero(np.isinf(decisions)),
        lambda row: f"{table.where(row)}: {quoted(column[row])} is no decision. {cure}",
    )
    return decisions
