"""Reads the instructions, systems and texts of a new benchmark, with any further columns for a judge's prompt."""

import functools
import operator
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from evaluator.benchmarks.reviewer_notes import Note, note_headers, notes_in
from evaluator.benchmarks.texts import COLUMNS, KNOWN_FIELDS, SIDES, Texts, field_name, is_response
from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex, clean, fold, quoted
from evaluator.core.options import option
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.leaks import POSITION, repeating_fields, without_fields
from evaluator.reading.columns import Fields, is_index, left_out_notes, unnamed_labels
from evaluator.reading.files import TableSource
from evaluator.reading.scores.cells import (
    Labels,
    cell_labels,
    group_names,
    long_cells,
    of_one_criterion,
    refuse_twin_ids,
)
from evaluator.reading.scores.joining import read_joined
from evaluator.reading.scores.own_tables import ONLY_SYSTEM, read_own_table, with_only_system
from evaluator.reading.scores.rows import ReadOptions, drop_repeats, require_filled, require_flat
from evaluator.reading.table import NESTED
from evaluator.stats.arrays import Ints

RESERVED = (*COLUMNS, *KNOWN_FIELDS, *(f"response{side}" for side in SIDES), "criterion", "fence")
Cell = tuple[str, str]
LABEL_FIELDS = ("score", "rating", "rank", "winner", "correct", "reason")


def further_headers(fields: Fields, left_out: dict[str, str], *, hide_labels: bool) -> dict[str, str]:
    """The header of each further field, by its name in a template. `left_out` gets the other headers, and why."""
    known = {name: header for name in KNOWN_FIELDS if (header := fields.header(name))}
    if not fields.has("system", "response"):  # a wide table's other columns are its systems
        return known
    used = {*map(fields.header, COLUMNS), *known.values(), *(note_headers(fields) if hide_labels else ())}
    names = {header: field_name(header) for header in fields.table.headers if header not in used}
    counts, further = Counter(names.values()), {}
    for header, name in names.items():
        if hide_labels and _is_named_like_a_label(fields, header):
            if header != fields.find("score"):
                left_out[header] = "is named like a label, and could show a judge the gold"
        elif is_index(header) or name == "criterion":
            continue
        elif counts[name] > 1 or name in ("", *RESERVED):
            left_out[header] = "has no name of its own in a template"
        else:
            further[name] = header
    return known | further


def _is_named_like_a_label(fields: Fields, header: str) -> bool:
    """A position is as often a place on a page as a rank, so there the values decide."""
    if fold(header) == POSITION and not fields.is_chosen("rank") and header != fields.find("score"):
        return False
    return any(fields.could_be(field, header) for field in LABEL_FIELDS)


def read_further_fields(
    fields: Fields,
    headers: Mapping[str, str],
    rows: Mapping[Cell, int],
    table_rows: Ints,
    first_rows: Ints,
    left_out: dict[str, str],
) -> dict[str, dict[Cell, str]]:
    """The columns that hold one text for each response, whose row is in `rows`. `left_out` gets the others, and why.

    Each of `table_rows` holds the same response as the row beside it in `first_rows`.
    """
    table, found = fields.table, {}
    faults: dict[str, str] = {}
    for header in table.findings.nested:
        (faults if _is_known(fields, header) else left_out)[header] = "holds lists or objects"
    for name, header in headers.items():
        column = table.column(header)
        texts = column.distinct()
        if NESTED in texts:
            fault = "holds lists or objects"
        elif not np.array_equal(column.codes[table_rows], column.codes[first_rows]):
            fault = "differs between the rows of one response"
        else:
            values = {cell: texts[column.codes[row]] for cell, row in rows.items()}
            if any(text.strip() for text in values.values()):
                found[name] = values
                continue
            fault = "is blank"
            if header == fields.find("messages"):  # it has become the instruction and the response
                continue
        (faults if name in KNOWN_FIELDS else left_out)[header] = fault
    table.findings.notes += [
        f"The column {quoted(header)} {fault}, so no judge is shown it. To show it, give each response one plain text."
        for header, fault in faults.items()
    ]
    return found


def header_aliases(fields: Fields, further: Collection[str]) -> dict[str, str]:
    shown = ("instruction", "response", *(name for name in KNOWN_FIELDS if name in further))
    names = {field_name(header): name for name in shown if (header := fields.header(name))}
    return {header: name for header, name in names.items() if header not in ("", *RESERVED, *further)}


def _is_known(fields: Fields, header: str) -> bool:
    return any(fields.could_be(name, header) for name in KNOWN_FIELDS)


def read_item_files(
    sources: Sequence[TableSource],
    settings: EvaluatorSettings,
    options: ReadOptions,
    *,
    with_texts: bool,
    criterion: str | None = None,
) -> Fields:
    """One table of responses, or of the scores in any number of files."""
    vocabulary = options.vocabulary
    if with_texts:
        vocabulary = vocabulary.for_people()
        fields = read_own_table(sources[0], settings, vocabulary, options.encoding)
        _require_instructions(fields)
        if options.system and fields.has("system"):
            raise InputError(f"{option('system')} names the system of a table without a system column. Leave it out.")
        if criterion:  # without one, a response that stands once for each criterion is only a repeat
            fields = Fields(of_one_criterion(fields, criterion), vocabulary)
        return Fields(with_only_system(fields, clean(options.system or "") or ONLY_SYSTEM, "response"), vocabulary)
    tables = read_joined(sources, settings, options, lambda fields, _: [fields.table], check_choices=False)
    fields = Fields(functools.reduce(operator.add, tables), vocabulary)
    ids = fields.get("instruction_id")
    is_one_system = ids is not None and (len(ids.texts) == len(fields.table) or fields.has("judge"))
    return Fields(with_only_system(fields, ONLY_SYSTEM, "score"), vocabulary) if is_one_system else fields


def _require_instructions(fields: Fields) -> None:
    """Without ids, the instructions' texts tell the rows apart."""
    if not fields.has("response"):
        return
    if (header := fields.header("instruction_id") or unnamed_labels(fields)) is None:
        raise fields.lacks("instruction")
    if header == fields.header("instruction"):
        blank = fields["instruction"].map(lambda text: not text.strip(), bool)
        require_filled(fields.table, np.flatnonzero(blank), "instruction")
        fields.table.findings.raise_problems()


def possible_systems(fields: Fields, settings: EvaluatorSettings) -> NameIndex | None:
    """The systems of a long table. A wide one's are known only from the gold."""
    column = fields.get("system")
    return NameIndex(column.distinct()) if column and len(column.texts) <= settings.max_systems else None


@contextmanager
def naming(sources: Sequence[TableSource], role: str) -> Iterator[None]:
    """Prefixes each problem with the name of its file."""
    try:
        yield
    except InputError as error:
        where = sources[0].name if len(sources) == 1 and isinstance(sources[0], Path) else role
        raise InputError(*(f"{where}: {problem}" for problem in error.problems)) from None


def read_items(
    fields: Fields, limits: EvaluatorSettings, notes: list[str], rated: NameIndex | None = None, *, with_texts: bool
) -> tuple[list[str], list[str], Texts | None]:
    """The instructions, systems and texts. `rated` holds the systems of the gold, if the items are a benchmark's."""
    table = fields.table
    cells = long_cells(fields, "response" if with_texts else "score", limits, rated)
    items, systems = cell_labels(table, cells, limits, "The file")
    if not fields.could_be("instruction", fields.header("instruction_id") or ""):
        refuse_twin_ids(table, cells, items, systems)
    texts = None
    if with_texts:
        require_flat(table, cells.values, "response", cells.rows)
        item_of = items.codes[cells.rows]

        def cell(at: int) -> tuple[str, str]:
            return items.names[item_of[at]], systems.names[systems.codes[at]]

        cell_codes = item_of * len(systems.names) + systems.codes
        kept, repeats = drop_repeats(
            table,
            cells.rows,
            cell_codes,
            cells.values.codes.astype(float),
            lambda at: f"the response of {quoted(cell(at)[1])} to {quoted(cell(at)[0])}",
            judges=False,
        )
        notes += [] if _has_labels(fields) else repeats  # each rater of a response has a row
        # A submitter's template must not be able to show a judge the gold.
        left_out: dict[str, str] = {}
        headers = further_headers(fields, left_out, hide_labels=rated is not None)
        positions = {cell(at): at for at in kept.tolist()}
        if rated is not None and not fields.has("system"):
            # In a wide table, a reference that people rated is a system like any other.
            headers = {name: header for name, header in headers.items() if rated.find_loosely(header) < 0}
            positions = {key: at for key, at in positions.items() if key[1] not in headers.values()}
        responses = {key: text for key, at in positions.items() if is_response(text := cells.values[at])}
        rows = {key: int(cells.rows[positions[key]]) for key in responses}
        _, firsts, groups = np.unique(cell_codes, return_index=True, return_inverse=True)
        further = read_further_fields(fields, headers, rows, cells.rows, cells.rows[firsts[groups]], left_out)
        if rated is not None:  # a run's table is not copied, so it loses nothing
            notes += left_out_notes(left_out)
        texts = Texts(_instruction_texts(fields, items), responses, further, header_aliases(fields, further))
        peoples = fields.peoples_columns()
        labels = [name for name in further if headers[name] in peoples]
        texts = without_fields(texts, [*labels, *repeating_fields(texts, labels)], notes)
        if all(part.delimiter for part in table.parts):
            texts = texts.unmarked()
        fields.note_roles("instruction_id", "system", "instruction", "response", *KNOWN_FIELDS)
    table.findings.raise_problems()
    notes += table.findings.notes
    answering = systems.names if texts is None else sorted({system for _, system in texts.responses}, key=fold)
    return items.names, answering, texts


def read_groups(fields: Fields, limits: EvaluatorSettings, rated: NameIndex, *, with_texts: bool) -> dict[str, str]:
    """The group of each instruction that has one."""
    if not fields.has("group"):
        return {}
    cells = long_cells(fields, "response" if with_texts else "score", limits, rated)
    items = Labels.of(fields.table, cells.instructions, "instruction id")
    return {items.names[at]: name for at, name in group_names(fields, items).items()}


def read_reviewer_notes(fields: Fields, limits: EvaluatorSettings, rated: NameIndex) -> list[Note]:
    if not note_headers(fields):
        return []
    cells = long_cells(fields, "response", limits, rated)
    return notes_in(fields, cells, *cell_labels(fields.table, cells, limits, "The file"))


def _has_labels(fields: Fields) -> bool:
    return any(fields.could_be("score", header) for header in fields.table.headers)


def _instruction_texts(fields: Fields, items: Labels) -> dict[str, str]:
    instructions = dict.fromkeys(items.names, "")
    if column := fields.get("instruction"):
        require_flat(fields.table, column, "instruction")
        rows = np.flatnonzero(column.map(lambda text: bool(text.strip()), bool))
        wording_of_text, _ = pd.factorize(np.array([fold(text) for text in column.distinct()], object))
        wording = wording_of_text[column.codes[rows]]
        firsts, _ = drop_repeats(
            fields.table,
            rows,
            items.codes[rows],
            wording.astype(float),
            lambda at: f"the text of instruction {quoted(items.names[items.codes[rows[at]]])}",
            judges=False,
        )
        instructions |= {items.names[items.codes[row]]: column[row] for row in rows[firsts].tolist()}
    return instructions
