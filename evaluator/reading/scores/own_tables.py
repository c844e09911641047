"""A team's table of responses or labels as it comes, put into the usual columns with one plain text in each cell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.chats.tables import with_chats_as_text
from evaluator.reading.columns import CHAT_FIELDS, Fields, Vocabulary
from evaluator.reading.files import TableSource, read_table
from evaluator.reading.literals import exact_json, list_in
from evaluator.reading.owners import holds_notes
from evaluator.reading.scores.raters import with_a_label_a_row
from evaluator.reading.scores.trials import with_trials_apart
from evaluator.reading.table import NESTED, Column, Table

PASSAGE_KEYS = ("text", "content", "page_content", "passage")
ONLY_SYSTEM = "system"  # the name of a table's only system, unless its owner gives one
LIST_FIELDS = (*CHAT_FIELDS, "system", "system_prompt", "context", "reference", "score")


def notes_as_lines(cell: str) -> str | None:
    """For a list of several raters' notes."""
    notes = list_in(cell)
    return None if notes is None else "\n".join(each for each in notes if isinstance(each, str) and each.strip())


def passages_in(cell: str) -> str | None:
    """A list of passages as one text, in which they are numbered from 1."""
    passages = list_in(cell)
    if passages is None or not all(isinstance(passage, str | dict) for passage in passages):
        return None
    texts = list(map(_passage_text, passages))
    return texts[0] if len(texts) == 1 else "\n\n".join(f"[{at}] {text}" for at, text in enumerate(texts, 1))


def _passage_text(passage: str | dict[str, Any]) -> str:
    if isinstance(passage, str):
        return passage
    text = next((passage[key] for key in PASSAGE_KEYS if isinstance(passage.get(key), str)), None)
    if text is None:
        return exact_json(passage)
    return f"{passage['title']}\n{text}" if passage.get("title") else str(text)


def read_own_table(
    source: TableSource, limits: EvaluatorSettings, vocabulary: Vocabulary, encoding: str | None
) -> Fields:
    """Chats become transcripts, lists of passages one text, each trial an instruction, and each rater's label a row."""
    vocabulary = vocabulary.with_lists(LIST_FIELDS)
    table = read_table(source, limits, vocabulary, encoding)
    for step in (with_chats_as_text, _with_lists_as_text, with_trials_apart, with_a_label_a_row):
        table = step(Fields(table, vocabulary))
    for header in filter(holds_notes, table.headers):
        table = _converted(table, header, notes_as_lines)
    for header in filter(vocabulary.keeps_lists, table.headers):
        table = _converted(table, header, lambda cell: NESTED if cell.startswith(NESTED) else None)
    return Fields(table, vocabulary)


def with_only_system(fields: Fields, name: str, value: str) -> Table:
    """Names the system of a long table that names none. `value` is the field that its rows hold."""
    table = fields.table
    if fields.has("system") or not fields.has(value):
        return table
    ids = fields.get("instruction_id")
    if ids is not None and value == "response":
        responses = np.unique(np.column_stack([ids.codes, fields[value].codes]), axis=0)
        if len(responses) > len(ids.texts):
            second = responses[np.argmax(np.diff(responses[:, 0]) == 0) + 1]
            row = int(np.argmax((ids.codes == second[0]) & (fields[value].codes == second[1])))
            raise InputError(
                *fields.lacks("system").problems,
                f"A table of one system needs none, but then each response needs an id of its own, and "
                f"{quoted(ids[row])} has several responses ({table.where(row)}).",
            )
    return table.with_column("system", Column.of([name]).take(np.zeros(len(table), np.int32)))


def _with_lists_as_text(fields: Fields) -> Table:
    table = fields.table
    for header in filter(None, map(fields.header, ("context", "reference"))):
        before, table = table, _converted(table, header, passages_in)
        if table is not before:
            table.findings.notes.append(f"Read the lists in the column {quoted(header)} as numbered passages.")
    return table


def _converted(table: Table, header: str, convert: Callable[[str], str | None]) -> Table:
    """A cell for which `convert` gives None stays as it is. If all do, so does the table."""
    column = table.column(header)
    cells = column.distinct()
    texts = [cell if (text := convert(cell)) is None else text for cell in cells]
    return table if texts == cells else table.with_column(header, Column.of(texts).take(column.codes))
