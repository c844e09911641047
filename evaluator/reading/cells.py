"""A table of instruction x system values, long or wide, as one cell a row."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex, counted, listed, quoted
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Fields, is_index
from evaluator.reading.table import TEXT, Column
from evaluator.reading.values import holds_scores
from evaluator.stats.arrays import Ints

BESIDE_SYSTEMS = ("instruction_id", "judge", "realization", "judge_prompt", "judge_usage", "instruction", "source")


@dataclass(frozen=True)
class Cells:
    """`rows` holds each cell's row in the table. `instructions` has one entry a table row, the others one a cell."""

    instructions: Column
    systems: Column
    values: Column
    rows: Ints


def long_cells(fields: Fields, value: str, limits: EvaluatorSettings, known: NameIndex | None = None) -> Cells:
    """The cells of a table whose `value` field is a score or a response.

    A table is wide if its headers name `known` systems. Where none can be known, its shape has to show it.
    """
    table = fields.table
    if fields.has("system", value):
        if not fields.has("instruction_id"):
            raise fields.lacks("instruction_id")
        if lacking := table.files_without(header := fields.header(value) or ""):
            raise InputError(
                f"{quoted(lacking[0])} has no column {quoted(header)}, as other files do. Give all the same headers."
            )
        return Cells(fields["instruction_id"], fields["system"], fields[value], np.arange(len(table)))
    if is_battles(fields):
        raise InputError(
            "These are battles between two systems, which are read only as gold (benchmark create --gold). "
            f"Give one {value} a row, under instruction_id, system and {value}."
        )
    labels = [header for header in table.headers if is_index(header)]
    identifier = fields.header("instruction_id") or (labels[0] if labels else None)
    beside = {*labels, *map(fields.header, BESIDE_SYSTEMS)}
    systems = [header for header in table.headers if header not in beside]
    if identifier is None or fields.has("system") or fields.has(value) or len(systems) < 2:
        raise fields.lacks("instruction_id", "system", value)
    if known is not None and not any(known.find_loosely(header) >= 0 for header in systems):
        example = f"A wide file has a header for each system, such as {quoted(known.names[0])}; this one names none."
        raise InputError(*fields.lacks("instruction_id", "system", value).problems, example)
    if len(systems) * len(table) > limits.max_rows:
        raise limits.over_limit("max_rows", "Counted as one row a cell, the file")
    if len(systems) > limits.max_systems:
        raise limits.over_limit("max_systems", "The file")
    columns = [table.column(header) for header in systems]
    if known is None:
        if not fields.has("instruction_id") or not all(map(holds_scores, columns)):
            raise fields.lacks("instruction_id", "system", value)
        shown = listed(map(quoted, systems), len(systems))
        table.findings.notes.append(f"Read the file as a wide table of {counted(len(systems), 'system')}: {shown}.")
    if len(labels) > 1 and not fields.has("instruction_id") and any(table.column(labels[1]).distinct()):
        raise InputError("Several columns have no header. Name the one with the ids instruction_id.")
    joined = [pa.DictionaryArray.from_arrays(column.codes, column.texts) for column in columns]
    values = pa.chunked_array(joined, TEXT).combine_chunks()
    return Cells(
        table.column(identifier),
        Column(np.repeat(np.arange(len(systems)), len(table)), pa.array(systems)),
        Column(values.indices.to_numpy(), values.dictionary),
        np.tile(np.arange(len(table)), len(systems)),
    )


def is_battles(fields: Fields) -> bool:
    """Whether each row sets two systems against each other, in Arena's way or MT-Bench's."""
    return fields.has("model_a", "model_b") or {"model_1", "model_2"} <= set(fields.table.headers)
