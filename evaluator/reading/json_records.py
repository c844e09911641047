"""JSON and JSON Lines, read as a stream so that memory does not grow with the file."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from evaluator.core.errors import InputError
from evaluator.reading.columns import Vocabulary, offer_paths
from evaluator.reading.paths import Paths, several_tables
from evaluator.reading.released import Flattener, Record, is_released
from evaluator.reading.table import MAX_COLUMNS, PART_CELLS, PART_CHARACTERS, Findings, Part, cell_text, cells_of

MAX_RECORD_LENGTH = 16_000_000
BLOCK = 1_000_000
CHAT_PARTS = ("messages", "choices")
BETWEEN_RECORDS = re.compile(r"[\s,\ufeff\x1a]*")


def json_parts(file: TextIO, vocabulary: Vocabulary, findings: Findings) -> Iterator[Part]:
    stream = _Stream(file, findings)
    flattener = Flattener()
    chosen = list(vocabulary.chosen.values())
    lines: list[int] = []
    rows: list[Record] = []
    keys: dict[str, None] = {}
    started = 0
    unit = "line"
    not_objects = []
    for unit, line, record in _records(stream, Paths(vocabulary), findings):
        if not isinstance(record, dict):
            not_objects.append(line)
            if len(not_objects) > 1000:
                break
            continue
        try:
            flattened = flattener.rows(record)
        except (LookupError, TypeError, AttributeError):
            findings.problems.append(f"{unit} {line}: this record lacks parts that its format has. Save it again.")
            break
        for row in flattened:
            if row is not record:  # flattening keeps only what the format needs, and a user may choose more
                row.update({key: record[key] for key in chosen if key in record and key not in row})
            lines.append(line)
            rows.append(row)
            keys.update(dict.fromkeys(row))
        if len(rows) * max(len(keys), 5) >= PART_CELLS or stream.consumed - started >= PART_CHARACTERS:
            yield _part(rows, list(keys), lines, unit)
            lines, rows, keys, started = [], [], {}, stream.consumed
    if rows:
        yield _part(rows, list(keys), lines, unit)
    findings.add(not_objects, lambda line: f'{unit} {line}: expected an object such as {{"system": ...}}.')


def _part(rows: list[Record], keys: list[str], lines: list[int], unit: str) -> Part:
    keys = keys[: MAX_COLUMNS + 1]
    return Part(cells_of(keys, ([cell_text(row.get(key)) for row in rows] for key in keys)), np.array(lines), unit)


def _records(stream: "_Stream", paths: Paths, findings: Findings) -> Iterator[tuple[str, int, object]]:
    values = stream.values()
    first = list(itertools.islice(values, 2))
    if first and not findings.paths:
        findings.paths = paths.examples(first[0][1])
    findings.has_records |= any(paths.finds_records(value) for _, value in first)
    if len(first) == 1 and not stream.is_array and (inner := _rows_of(first[0][1], paths, findings)) is not None:
        return (("record", number, record) for number, record in enumerate(inner, 1))
    everything = itertools.chain(first, values)
    if len(first) == 2 and first[0][0] == first[1][0]:  # all on one line, where line numbers would not help
        records = (("record", number, record) for number, (_, record) in enumerate(everything, 1))
    else:
        records = (("line", line, record) for line, record in everything)
    if not paths.are_nested:  # the usual case, in which a large file should not pay for them
        return records
    return ((unit, place, row) for unit, place, record in records for row in paths.rows(record))


def _rows_of(document: object, paths: Paths, findings: Findings) -> list[Any] | None:
    if not isinstance(document, dict) or is_released(document):
        return None
    try:
        if (rows := paths.table_in(document)) is not None:
            return rows
        records = _unwrap(document)
    except InputError as error:
        raise InputError(*error.problems, *offer_paths(findings.paths)) from None
    return None if records is None else paths.under(document, records)


def _unwrap(document: Record) -> list[Any] | None:
    """The records of a file that is one object: a wrapped list, or one of pandas' layouts."""
    if not document:
        return None
    columns, data = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(cell_text, columns), row, strict=False)) for row in data]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict) and key not in CHAT_PARTS]
    if len(tables) > 1:
        raise several_tables(tables)
    if tables:
        shared = {key: document[key] for key in ("judge", "realization") if isinstance(document.get(key), str)}
        return [shared | record if isinstance(record, dict) else record for record in lists[tables[0]]]
    if len(lists) == len(document) and len({len(value) for value in lists.values()}) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not all(isinstance(value, dict) for value in document.values()):
        return None
    if all(key.isdigit() for key in document):
        return [{"": key, **row} for key, row in document.items()]
    rows: dict[str, Record] = {}
    for header, column in document.items():
        for label, value in column.items():
            rows.setdefault(label, {"": label})[header] = value
    return list(rows.values())


class _Stream:
    """The top-level values of a file, or the elements of its top-level array, each with its line.

    Streaming parsers such as ijson refuse the NaN that Python writes, and lose the spelling of numeric ids.
    """

    def __init__(self, file: TextIO, findings: Findings) -> None:
        self._file, self._findings = file, findings
        self._decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
        self._text, self._at, self._line = "", 0, 1
        self.consumed = 0
        self.is_array = False

    def values(self) -> Iterator[tuple[int, object]]:
        self.is_array = unclosed = self._peek() == "["
        if self.is_array:
            self._advance(self._at + 1)
        broken: list[int] = []
        while (character := self._peek()) and len(broken) <= 1000:
            if unclosed and character == "]":
                unclosed = False
                self._advance(self._at + 1)
                continue
            line = self._line
            try:
                yield line, self._decode()
            except json.JSONDecodeError as error:
                if self.is_array or self._text.startswith(("{\n", "{\r"), self._at):
                    line += self._text.count("\n", self._at, error.pos)
                    raise InputError(f"line {line}: this is not valid JSON ({error.msg}). Save it again.") from None
                broken.append(line)
                self._advance(self._text.find("\n", self._at) + 1 or len(self._text))
        self._findings.add(broken, lambda line: f"line {line}: this is not valid JSON. Write one whole object a line.")
        if unclosed:
            self._findings.problems.append("The JSON array never closes, so the file is cut short. Save it again.")

    def _decode(self) -> object:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise InputError(f"line {self._line}: the JSON is nested too deeply. Write flat records.") from None
            except json.JSONDecodeError as error:
                cut_off = error.pos >= len(self._text) - 16 or error.msg.startswith("Unterminated")
                if cut_off and self._fill():
                    continue
                raise
            self._advance(end)
            return value

    def _peek(self) -> str:
        while True:
            gap = BETWEEN_RECORDS.match(self._text, self._at)
            self._advance(gap.end() if gap else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self.consumed += to - self._at
        self._at = to

    def _fill(self) -> bool:
        pending = len(self._text) - self._at
        if pending >= MAX_RECORD_LENGTH:
            raise InputError(
                f"line {self._line}: one JSON value is over {MAX_RECORD_LENGTH:,} characters long. "
                "Save the table as JSON Lines, or as a plain array of records."
            )
        if block := self._file.read(max(BLOCK, pending)):
            self._text, self._at = self._text[self._at :] + block, 0
        return bool(block)
