"""Which columns of a score file are read, and how much they may hold."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.options import option
from evaluator.core.provenance import RUN_HEADERS
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Fields, Vocabulary, is_index
from evaluator.reading.table import TEXT, Findings, Part, Table
from evaluator.reading.tools import is_alpaca_eval, is_tool_header

JUDGE_FIELDS = ("judge", "realization", "judge_prompt", "judge_usage", "unscored")
VARIED_FIELDS = ("score", "score_a", "score_b", "reason")  # each row may have a value of its own
LIMITED_FIELDS = {"system": "max_systems", "instruction_id": "max_instructions", "pair_id": "max_instructions"}
MAX_LABELS = 100_000


@dataclass(frozen=True)
class Layout:
    """The fields of a benchmark's score files, beside those that describe the judge."""

    usual: tuple[str, ...]
    optional: tuple[str, ...] = ()
    may_be_wide: bool = False


class Selection:
    """Follows the reading of one file. A column that is not read keeps its header, and is blank."""

    def __init__(self, layout: Layout, vocabulary: Vocabulary, limits: EvaluatorSettings) -> None:
        self._layout, self._vocabulary, self._limits = layout, vocabulary, limits
        self._labels: dict[str, set[str]] = defaultdict(set)
        self._wide_cells = 0
        self._is_first = True
        self._find = functools.lru_cache(maxsize=4)(self._fields_of)

    def wanted(self, headers: Sequence[str]) -> set[str]:
        """The headers to read. Where a field is missing, the start of every column is read, to suggest one."""
        fields, found = self._find(tuple(headers))
        is_complete = found.keys() >= set(self._layout.usual)
        if self._is_wide(fields, found) or (self._is_first and not is_complete):
            return set(headers)
        has_ids = is_complete and not fields.could_be("instruction", found.get("instruction_id", ""))
        labels = [] if has_ids else filter(is_index, headers)
        scores = fields.score_contenders() if "score" in found else []
        return {*found.values(), *labels, *scores, *filter(is_tool_header, headers), *(RUN_HEADERS & set(headers))}

    def narrowed(self, part: Part) -> Part:
        """The part without what is not used. Refuses the file as soon as it is seen to be past a limit."""
        headers = part.cells.column_names
        fields, found = self._find(tuple(headers))
        for field, header in found.items():
            if field not in VARIED_FIELDS and part.cells[header].type == TEXT:
                self._count_labels(field, header, part)
        if self._is_wide(fields, found):
            self._count_wide_cells(fields, len(part.lines))
        wanted = self.wanted(headers)
        self._is_first = False
        blank = pa.nulls(len(part.lines))
        return replace(part, cells=pa.table({name: part.cells[name] if name in wanted else blank for name in headers}))

    def _fields_of(self, headers: tuple[str, ...]) -> tuple[Fields, dict[str, str]]:
        """A table of these headers, and the header of each field that it has."""
        empty = Part(pa.table(dict.fromkeys(headers, pa.nulls(0))), np.arange(0))
        fields = Fields(Table([empty], Findings()), self._vocabulary)
        found = {}
        for field in (*self._layout.usual, *self._layout.optional, *JUDGE_FIELDS):
            header = next(iter(fields.score_contenders()), None) if field == "score" else fields.find(field)
            if header is not None:
                found[field] = header
        return fields, found

    def _is_wide(self, fields: Fields, found: dict[str, str]) -> bool:
        is_long = "system" in found or "score" in found or is_alpaca_eval(fields.table)
        return self._layout.may_be_wide and not is_long

    def _count_labels(self, field: str, header: str, part: Part) -> None:
        labels = self._labels[field]
        labels.update(*(chunk.dictionary.to_pylist() for chunk in part.cells[header].chunks))
        if limit := LIMITED_FIELDS.get(field):
            if len(labels) > getattr(self._limits, limit):
                raise self._limits.over_limit(limit, f"By its column {quoted(header)}, the file")
        elif len(labels) > MAX_LABELS:
            raise InputError(
                f"The column {quoted(header)} holds over {MAX_LABELS:,} different values, such as "
                f"{quoted(max(labels))}, so it cannot be the {field}. Correct it, or give it another header."
            )

    def _count_wide_cells(self, fields: Fields, rows: int) -> None:
        headers = fields.table.headers
        systems = [header for header in headers if not is_index(header) and not self._vocabulary.recognised([header])]
        self._wide_cells += rows * len(systems)
        if self._wide_cells > self._limits.max_rows:
            raise InputError(
                *self._limits.over_limit("max_rows", "Counted as one row a cell, the file").problems,
                f"It was taken for a wide table, with a column for each system, since it has {fields.shown}. "
                f"If it is not one, map its columns with {option('column', 'system=HEADER', 'score=HEADER')}.",
            )
