"""What reviewers wrote beside their labels. It has a file of its own, which no prompt, board or deploy reads."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from evaluator.benchmarks.texts import COLUMNS, KNOWN_FIELDS
from evaluator.core.names import counted, fold
from evaluator.reading.columns import Fields
from evaluator.reading.owners import holds_notes
from evaluator.reading.scores.cells import Cells, Labels
from evaluator.reading.table import NESTED

NOTES_FILE = "reviewer_notes.parquet"
Note = tuple[str, str, str]  # an instruction's or pair's id, the system or nothing, and the text


def note_headers(fields: Fields) -> list[str]:
    """A column that was chosen as a text to judge, such as a code comment, is none of them."""
    taken = set(map(fields.header, (*COLUMNS, *KNOWN_FIELDS, "group")))
    return [header for header in fields.table.headers if holds_notes(header) and header not in taken]


def notes_in(fields: Fields, cells: Cells, items: Labels, systems: Labels) -> list[Note]:
    columns = [fields.table.column(header).map(str, object) for header in note_headers(fields)]
    return [
        (items.names[items.codes[row]], systems.names[system], column[row])
        for column in columns
        for row, system in zip(cells.rows.tolist(), systems.codes.tolist(), strict=True)
    ]


def write_notes(folder: Path, notes: Iterable[Note]) -> list[str]:
    """Returns what to tell the user."""
    rows = [(fold(item), fold(system), text.strip()) for item, system, text in notes]
    if not (rows := [row for row in dict.fromkeys(rows) if row[2] not in ("", NESTED)]):
        return []
    pd.DataFrame(rows, columns=["item", "system", "note"]).to_parquet(folder / NOTES_FILE, index=False)
    return [f"Kept {counted(len(rows), 'note')} by reviewers for `judgeboard select`. No judge or board is shown them."]


def read_notes(folder: Path) -> dict[tuple[str, str], str]:
    """By folded id and system. Several notes on one response each get a line."""
    if not (folder / NOTES_FILE).exists():
        return {}
    notes = pd.read_parquet(folder / NOTES_FILE).groupby(["item", "system"])["note"].agg("\n".join)
    return dict(zip(notes.index, notes, strict=True))
