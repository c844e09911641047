"""Reads a table of instruction x system scores against a benchmark."""

from collections import Counter

import numpy as np

from evaluator.core.names import NameIndex, counted, fold, letters_and_digits, listed, quoted
from evaluator.core.scores import Cause, Judge, Scores
from evaluator.ranking.benchmark import SystemBenchmark
from evaluator.reading.cells import Cells, long_cells
from evaluator.reading.columns import Fields
from evaluator.reading.judges import (
    ReadOptions,
    causes_of_blanks,
    drop_repeats,
    judge_numbers,
    match_ids,
    number_reader,
    require_filled,
    split_judges,
)
from evaluator.reading.ranges import on_scale
from evaluator.reading.table import Table
from evaluator.stats import aggregation, bradley_terry
from evaluator.stats.arrays import Ints

MIN_SYSTEMS = 3
TEXT_HEADERS = ("instruction", "question", "prompt", "input")


class ScoreFile:
    def __init__(self, benchmark: SystemBenchmark, fields: Fields, options: ReadOptions) -> None:
        self._benchmark, self._fields, self._options, self._table = benchmark, fields, options, fields.table
        self._cells = cells = long_cells(fields, "score", benchmark.settings, benchmark.systems)
        if len(cells.systems.texts) > benchmark.settings.max_systems:
            raise benchmark.settings.over_limit("max_systems", "The file")
        if len(cells.instructions.texts) > benchmark.settings.max_instructions:
            raise benchmark.settings.over_limit("max_instructions", "The file")
        items = match_ids(
            self._table, cells.instructions, _instructions(fields, benchmark), "instruction", benchmark.name
        )
        self._items = items[cells.rows]
        self._systems = _match_systems(self._table, cells, benchmark)
        self._known = (self._items >= 0) & (self._systems >= 0)
        # A column of remarks in a wide file is an unknown system, and need not hold numbers.
        usable = np.flatnonzero(self._systems >= 0)
        self._judges = split_judges(fields, options, benchmark.settings)
        self._values = np.full(len(cells.rows), np.nan)
        self._values[usable] = number_reader(self._table, cells.rows[usable]).read(
            cells.values.take(usable),
            "score",
            words=True,
            judges=judge_numbers(self._table, self._judges)[cells.rows[usable]],
        )
        self._causes = causes_of_blanks(fields)[cells.rows]

    def judges(self) -> list[Scores]:
        findings = self._table.findings
        # A wide table's cells lie one column after another; a long table has just one such column.
        column_starts = np.arange(0, len(self._cells.rows), len(self._table))[:, None]
        judges = [self._judge(judge, (column_starts + rows).ravel()) for judge, rows in self._judges]
        if not findings.problems:
            findings.problems += filter(None, (unrankable(scores, self._benchmark) for scores in judges))
        findings.raise_problems()
        return judges

    def _judge(self, judge: Judge, at: Ints) -> Scores:
        benchmark, table = self._benchmark, self._table
        at = at[self._known[at]]
        items, systems, rows, given = self._items[at], self._systems[at], self._cells.rows[at], self._values[at]
        given, scale_notes = on_scale(self._fields, self._options, judge, given, rows)
        notes = [*table.findings.notes, *scale_notes]

        def describe(i: int) -> str:
            return f"{quoted(benchmark.gold.systems[systems[i]])} on {quoted(benchmark.instructions.names[items[i]])}"

        kept, repeats = drop_repeats(table, rows, items * benchmark.shape[1] + systems, given, describe)
        values, causes = np.full(benchmark.shape, np.nan), np.full(benchmark.shape, Cause.ABSENT, np.uint8)
        values[items[kept], systems[kept]] = given[kept]
        causes[items[kept], systems[kept]] = np.where(np.isnan(given[kept]), self._causes[at[kept]], Cause.SCORED)
        if void := int((~np.isnan(values) & ~benchmark.answered).sum()):
            notes.append(f"Ignored {counted(void, 'score')} of responses that do not exist.")
        values[~benchmark.answered], causes[~benchmark.answered] = np.nan, Cause.ABSENT
        return Scores(judge.model_copy(update={"notes": (*notes, *repeats)}), values, causes)


def unrankable(scores: Scores, benchmark: SystemBenchmark) -> str | None:
    """Why no ranking at all can be made of these scores."""
    scored = ~np.isnan(scores.values)
    present = np.flatnonzero(scored.any(axis=0))
    who = quoted(scores.judge.label)
    if len(present) < MIN_SYSTEMS:
        return f"{who} scores {counted(len(present), 'system')} of {benchmark.name}, and ranking needs three. Add more."
    meetings = aggregation.pair_sums(scored[:, present], aggregation.each_once(scores.values), np.logical_and)[0]
    if (apart := present[bradley_terry.unlinked(meetings)]).size:
        names = listed((quoted(benchmark.gold.systems[at]) for at in apart), len(apart))
        return f"{who} never compares {names} with the other systems. Score them on some of the same instructions."
    return None


def _instructions(fields: Fields, benchmark: SystemBenchmark) -> NameIndex:
    """A file without ids, such as AlpacaEval's, may name an instruction by its text, if no other has the same."""
    by_text = letters_and_digits(fields.header("instruction_id") or "") in TEXT_HEADERS
    if not by_text or benchmark.manifest.upstream or not benchmark.has_texts:
        return benchmark.instructions
    texts = benchmark.texts().instructions
    counts = Counter(map(fold, texts.values()))
    return NameIndex(benchmark.items, {item: [text] for item, text in texts.items() if counts[fold(text)] == 1})


def _match_systems(table: Table, cells: Cells, benchmark: SystemBenchmark) -> Ints:
    index, names = benchmark.systems, cells.systems.distinct()
    exact = {index.find(name) for name in names}
    found = []
    unknown: dict[str, int] = {}
    for code, name in enumerate(names):
        at, loose = index.find(name), index.find_loosely(name)
        if at < 0 and loose >= 0 and loose not in exact:
            at = loose
            table.findings.notes.append(f"Took {quoted(name)} to be {quoted(index.names[at])}.")
        found.append(at)
        if not name.strip():
            require_filled(table, cells.rows[cells.systems.codes == code], "system")
        elif at < 0:
            unknown.setdefault(fold(name), code)

    def described(code: int) -> str:
        place = table.where(cells.rows[np.argmax(cells.systems.codes == code)])
        return f"{quoted(names[code])} ({place}; nearest: {quoted(index.nearest(names[code]))})"

    shown = listed(map(described, unknown.values()), len(unknown), most=20)
    if unknown and max(found) < 0:
        table.findings.problems.append(f"No system is one of {benchmark.name}'s: {shown}. Use the template's names.")
    elif unknown:
        table.findings.notes.append(f"Ignored {counted(len(unknown), 'unknown system')}: {shown}.")
    systems: Ints = np.array(found)[cells.systems.codes]
    return systems
