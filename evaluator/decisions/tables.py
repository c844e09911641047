"""Reads one judge's scores, and people's labels of some of the same responses."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex, counted, letters_and_digits, listed, quoted
from evaluator.core.scores import Judge, named_judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.cells import Cells, long_cells
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import TableSource
from evaluator.reading.joining import read_joined
from evaluator.reading.judges import (
    ReadOptions,
    drop_repeats,
    judge_numbers,
    match_ids,
    number_reader,
    split_judges,
)
from evaluator.reading.labels import cell_labels
from evaluator.reading.ranges import on_scale
from evaluator.reading.table import Table
from evaluator.stats.arrays import Floats, Ints

HUMAN_HEADERS = ("human", "humanscore", "humanrating", "humanlabel")


@dataclass(frozen=True, eq=False)
class JudgedResponses:
    """`values` and `rows` are instructions x systems, each in the order of their names. `rows` point into `fields`."""

    judge: Judge
    instructions: list[str]
    systems: list[str]
    values: Floats
    rows: Ints
    fields: Fields


@dataclass(frozen=True, eq=False)
class HumanScores:
    """People's scores, laid out as the judge's are."""

    values: Floats
    notes: list[str]


def read_judged(
    sources: Sequence[TableSource], settings: EvaluatorSettings, options: ReadOptions, judge: str | None = None
) -> JudgedResponses:
    """The scores of the only judge in some files, or of the one that is named."""
    found = read_joined(sources, settings, options, partial(_judges_of, settings))
    judges = [each.judge for each in found]
    if judge is not None:
        return found[named_judge(judges, judge)]
    if len(found) > 1:
        shown = listed((quoted(each.full_name) for each in judges), len(judges))
        raise InputError(f"The scores are from {len(found)} judges: {shown}. Choose one with --judge NAME.")
    return found[0]


def read_labels(
    source: TableSource, judged: JudgedResponses, settings: EvaluatorSettings, options: ReadOptions
) -> HumanScores:
    try:
        return read_joined([source], settings, options, partial(_labels_of, judged, settings))[0]
    except InputError as error:
        problems = (problem.replace("--column", "--human-column") for problem in error.problems)
        raise InputError(*(f"In the labels: {problem}" for problem in problems)) from None


def locate(fields: Fields, cells: Cells, judged: JudgedResponses) -> tuple[Ints, Ints]:
    """The instruction and the system of each cell of another table, among the judged ones, or -1."""
    find = partial(match_ids, fields.table, benchmark="the score file")
    instructions = find(cells.instructions, NameIndex(judged.instructions), "instruction")[cells.rows]
    index = NameIndex(judged.systems)
    if unknown := [name for name in cells.systems.distinct() if index.find(name) < 0]:
        shown = listed((f"{quoted(name)} (nearest: {quoted(index.nearest(name))})" for name in unknown), len(unknown))
        fields.table.findings.notes.append(f"Ignored {counted(len(unknown), 'unknown system')}: {shown}.")
    return instructions, cells.systems.map(index.find)


def _judges_of(settings: EvaluatorSettings, fields: Fields, options: ReadOptions) -> list[JudgedResponses]:
    table, cells = fields.table, long_cells(fields, "score", settings)
    ids, names = cell_labels(table, cells, settings, "The file")
    instructions, systems = ids.names, names.names
    judges = split_judges(fields, options, settings)
    if len(judges) * len(instructions) * len(systems) > 4 * settings.max_rows:
        raise settings.over_limit("max_rows", "Counted with every system on every instruction, the file")
    judge_of = judge_numbers(table, judges)[cells.rows]
    scores = number_reader(table, cells.rows).read(cells.values, "score", words=True, judges=judge_of)
    places = ids.codes[cells.rows].astype(np.int64) * len(systems) + names.codes
    shape, found = (len(instructions), len(systems)), []
    for number, (judge, _) in enumerate(judges):
        mine = np.flatnonzero(judge_of == number)
        given, notes = on_scale(fields, options, judge, scores[mine], cells.rows[mine])
        kept, repeats = _without_repeats(table, cells.rows[mine], places[mine], given, instructions, systems)
        values, rows = np.full(shape, np.nan), np.full(shape, -1)
        values.flat[places[mine][kept]] = given[kept]
        rows.flat[places[mine][kept]] = cells.rows[mine][kept]
        described = judge.model_copy(update={"notes": (*table.findings.notes, *notes, *repeats)})
        found.append(_without_absent(JudgedResponses(described, instructions, systems, values, rows, fields)))
    table.findings.raise_problems()
    return found


def _without_absent(judged: JudgedResponses) -> JudgedResponses:
    """Drops the instructions and systems that only other judges of the file have."""
    present = judged.rows >= 0
    instructions, systems = present.any(axis=1), present.any(axis=0)
    if instructions.all() and systems.all():
        return judged
    return dataclasses.replace(
        judged,
        instructions=[judged.instructions[at] for at in np.flatnonzero(instructions)],
        systems=[judged.systems[at] for at in np.flatnonzero(systems)],
        values=judged.values[np.ix_(instructions, systems)],
        rows=judged.rows[np.ix_(instructions, systems)],
    )


def _labels_of(
    judged: JudgedResponses, settings: EvaluatorSettings, fields: Fields, options: ReadOptions
) -> list[HumanScores]:
    table = fields.table
    # HumanScores are often a column that was added to the judge's own file, beside its scores.
    added = [header for header in table.headers if letters_and_digits(header) in HUMAN_HEADERS]
    if added and not fields.is_chosen("score"):
        fields = Fields(table, Vocabulary(options.vocabulary.chosen | {"score": added[0]}))
        table.findings.notes.append(f"Read people's scores from the column {quoted(added[0])}.")
    cells = long_cells(fields, "score", settings, NameIndex(judged.systems))
    instruction_of, system_of = locate(fields, cells, judged)
    known = np.flatnonzero((instruction_of >= 0) & (system_of >= 0))
    given = number_reader(table, cells.rows[known]).read(cells.values.take(known), "score", words=True)
    filled = known[~np.isnan(given)]
    given = given[~np.isnan(given)]
    places = instruction_of[filled].astype(np.int64) * len(judged.systems) + system_of[filled]
    kept, repeats = _without_repeats(
        table, cells.rows[filled], places, given, judged.instructions, judged.systems, judges=False
    )
    table.findings.raise_problems()
    values = np.full(judged.values.shape, np.nan)
    values.flat[places[kept]] = given[kept]
    return [HumanScores(values, [f"In the labels: {note}" for note in (*table.findings.notes, *repeats)])]


def _without_repeats(
    table: Table,
    rows: Ints,
    places: Ints,
    values: Floats,
    instructions: list[str],
    systems: list[str],
    *,
    judges: bool = True,
) -> tuple[Ints, list[str]]:
    def describe(at: int) -> str:
        instruction, system = divmod(int(places[at]), len(systems))
        return f"{quoted(systems[system])} on {quoted(instructions[instruction])}"

    return drop_repeats(table, rows, places, values, describe, judges=judges)
