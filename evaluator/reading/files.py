"""The one way in: a file or a DataFrame becomes a Table, within the limits."""

import dataclasses
import re
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evaluator.errors import InputError
from evaluator.reading.columns import Vocabulary
from evaluator.reading.encoding import detect_encoding
from evaluator.reading.grids import delimited_parts, sheet_parts
from evaluator.reading.json_records import json_parts
from evaluator.reading.table import (
    CELLS_A_ROW,
    MOST_COLUMNS,
    Findings,
    Part,
    Table,
    cell_text,
    cells_of,
    check_cells,
    too_many_columns,
)
from evaluator.reading.unpacking import Member, Unpacker
from evaluator.settings import MEGABYTE, EvaluatorSettings

Source = Path | pd.DataFrame

# Past any comment or Markdown fence, so that such a line is named as the fault.
JSON_START = re.compile(r'\s*(?:(?:#|//|```).*\n\s*)*(\{\s*["}\']|\[\s*([\[{\]]|$))')
# The first record of an array, up to the second one's first key.
FLAT_RECORD = re.compile(r'\s*\[\s*\{\s*("\w+")(?:"(?:[^"\\]|\\.)*"|[^"{}\[])*(?P<between>\}\s*,\s*\{\s*\1)')


def read_table(source: Source, limits: EvaluatorSettings, vocabulary: Vocabulary | None = None) -> Table:
    findings = Findings()
    vocabulary = vocabulary or Vocabulary()
    parts, rows, size, long = [], 0, 0, False
    headers: set[str] = set()
    for part in read_parts(source, limits, vocabulary, findings):
        parts.append(part)
        headers.update(new := set(part.cells.column_names) - headers)
        long = long or vocabulary.names("system", new) or vocabulary.names("pair_id", new - {"id"})
        rows, size = rows + len(part.lines), size + part.cells.nbytes
        if rows > limits.max_rows:
            raise limits.past("max_rows", "The file")
        check_cells(rows * len(headers), limits)
        # In a wide table nearly every cell is a score, and the limit is met long before the end.
        if not long and rows * (len(headers) - CELLS_A_ROW) > limits.max_rows:
            raise limits.past("max_rows", "Counted as one row a cell, the file")
        if size > limits.max_unpacked_mb * MEGABYTE:
            raise limits.past("max_unpacked_mb", "Unpacked, the file")
        if len(headers) > MOST_COLUMNS:
            raise too_many_columns()
    if not rows:
        findings.raise_problems()
        raise InputError("The file has no rows. It needs a header, and a row for each value below it.")
    return Table(parts, findings)


def read_parts(
    source: Source, limits: EvaluatorSettings, vocabulary: Vocabulary, findings: Findings
) -> Generator[Part]:
    """The table a piece at a time, for a reader that keeps only totals."""
    if isinstance(source, pd.DataFrame):
        yield _frame_part(source)
        return
    if not source.is_file():
        raise InputError(f"{source} is {'a folder, not a file' if source.is_dir() else 'not there'}. Check the path.")
    try:
        for member in Unpacker(limits).members(source, source.name):
            for part in _member_parts(member, limits, vocabulary, findings):
                yield dataclasses.replace(part, file=member.name)
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{source} may not be read. Check its permissions.") from None
    except UnicodeError:
        raise InputError("The text is damaged, or mixes encodings. Save the file again as UTF-8.") from None
    except Exception as error:  # the zip, gzip, Parquet and xlsx libraries raise dozens of types on damaged bytes
        raise InputError(f"The file is damaged or cut short ({type(error).__name__}). Save it again.") from error


def _member_parts(
    member: Member, limits: EvaluatorSettings, vocabulary: Vocabulary, findings: Findings
) -> Iterator[Part]:
    if member.kind == "parquet":
        yield from _parquet_parts(member.path, limits)
    elif member.kind == "xlsx":
        yield from sheet_parts(member.path, limits, vocabulary, findings)
    else:
        encoding, guessed = detect_encoding(member.path)
        if guessed:
            findings.notes.append(f"The file is not UTF-8, and was read as {encoding}. Check any accented names.")
        with member.path.open(encoding=encoding) as file:
            is_json = JSON_START.match(start := file.read(4096)) is not None
            file.seek(0)
            _check_row_count(member.path, _record_separator(start) if is_json else None, limits)
            yield from json_parts(file, findings) if is_json else delimited_parts(file, vocabulary, findings)


def _record_separator(start: str) -> bytes:
    """What stands between two records of a JSON file, and inside none."""
    found = FLAT_RECORD.match(start)
    return found["between"].encode() if found else b"\n{"


def _check_row_count(path: Path, separator: bytes | None, limits: EvaluatorSettings) -> None:
    """Refuses too many rows before any is parsed, where they can surely be counted. By default, a row is a line."""
    if path.stat().st_size < limits.max_rows:
        return
    lines = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            if separator:
                lines += block.count(separator)
            elif b'"' not in block or not any(line.count(b'"') % 2 for line in block.split(b"\n")[1:-1]):
                lines += block.count(b"\n")
            else:
                return
            if lines > limits.max_rows + 100:
                raise limits.past("max_rows", "The file")


def _parquet_parts(path: Path, limits: EvaluatorSettings) -> Iterator[Part]:
    metadata = pq.read_metadata(path)
    if metadata.num_rows > limits.max_rows:
        raise limits.past("max_rows", "The file")
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if size > limits.max_unpacked_mb * MEGABYTE:
        raise limits.past("max_unpacked_mb", "Unpacked, the file")
    schema = metadata.schema.to_arrow_schema()
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    check_cells(metadata.num_rows * len(flat), limits)
    # pandas stores evenly spaced ids as a description of them, with no column.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = [index for index in indexes if isinstance(index, dict) and index.get("name")]
    start = 0
    # As dictionaries, a long text repeated in every row takes memory once.
    with pq.ParquetFile(path, read_dictionary=flat) as file:
        for batch in file.iter_batches(batch_size=max(1000, 1_000_000 // max(len(flat), 1)), columns=flat):
            rows = np.arange(start, start + len(batch))
            columns = [(str(index["name"]), pa.array(index["start"] + index["step"] * rows)) for index in ranges]
            columns += [each for each in zip(batch.schema.names, batch.columns, strict=True) if _is_text(each[1])]
            cells = cells_of([name for name, _ in columns], [column for _, column in columns])
            cells.validate(full=True)
            yield Part(cells, rows + 1, "row")
            start += len(batch)


def _is_text(column: pa.Array) -> bool:
    """False for raw bytes, such as a hash or an image, which no field holds."""
    try:
        (column.dictionary if pa.types.is_dictionary(column.type) else column).cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def _frame_part(frame: pd.DataFrame) -> Part:
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)

    def column(series: "pd.Series[float]") -> "pa.Array | list[str]":
        if series.dtype.kind in "fiu":
            return pa.chunked_array([pa.array(series)]).combine_chunks()
        return [cell_text(value) for value in series.astype(object).where(series.notna(), None)]

    columns = (column(series) for _, series in frame.items())
    return Part(cells_of([str(header) for header in frame.columns], columns), np.arange(1, len(frame) + 1), "row")
