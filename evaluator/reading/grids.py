"""Delimited text and spreadsheets: rows of cells, with a header somewhere near the top."""

import csv
import itertools
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from evaluator.errors import InputError
from evaluator.names import clean, counted, quoted
from evaluator.reading.columns import Vocabulary
from evaluator.reading.table import MOST_COLUMNS, Findings, Part, cell_text, cells_of

DELIMITERS = ",;\t|"
HEADER_SEARCH = 50
LONGEST_LINE = 4_000_000
PART_CELLS = 100_000
PART_CHARACTERS = 8_000_000
LARGEST_STRING_TABLE = 100_000_000

Row = tuple[int, list[str]]


def delimited_parts(file: TextIO, vocabulary: Vocabulary, findings: Findings) -> Iterator[Part]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    top = list(itertools.islice(_lines(file), HEADER_SEARCH))

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=delimiter), []) for line in top]
        return max((_header_fit(row, vocabulary) for row in rows), default=(0, 0))

    delimiter = max(DELIMITERS, key=fit)
    rows = _delimited_rows(itertools.chain(top, _lines(file)), delimiter)
    yield from _parts(rows, vocabulary, findings, "line", delimiter)


def sheet_parts(path: Path, vocabulary: Vocabulary, findings: Findings) -> Iterator[Part]:
    import openpyxl  # slow to import, and seldom needed

    with zipfile.ZipFile(path) as archive:
        # Everything but the sheets themselves is loaded whole.
        if sum(each.file_size for each in archive.infolist() if "/worksheets/" not in each.filename) > (
            LARGEST_STRING_TABLE
        ):
            raise InputError("The workbook holds too much text to open. Save it as CSV or Parquet.")

    def rows(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers record a wrong size
        numbered = zip(range(1, 2**20 + 1), sheet.iter_rows(values_only=True), strict=False)
        return ((line, [cell_text(value) for value in row]) for line, row in numbered)

    def fit(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> int:
        top = itertools.islice(rows(sheet), HEADER_SEARCH)
        return max((_header_fit(cells, vocabulary)[0] for _, cells in top), default=0)

    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        fits = {sheet: fit(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
        best = [sheet for sheet, found in fits.items() if found == max(fits.values())]
        if len(best) > 1 and fits[best[0]]:
            titles = " and ".join(quoted(sheet.title) for sheet in best[:3])
            raise InputError(f"The sheets {titles} each hold a table. Keep one, or join them with a judge column.")
        if len(fits) > 1:
            findings.notes.append(f"Read the sheet {quoted(best[0].title)} only.")
        yield from _parts(rows(best[0]), vocabulary, findings, "row", "")


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise InputError(f"A line is over {LONGEST_LINE:,} characters long. Save the table with one row a line.")
        yield line.removesuffix("\x1a")


def _delimited_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    ran_out = False

    def watched() -> Iterator[str]:
        nonlocal ran_out
        yield from lines
        ran_out = True

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if ran_out:
                raise csv.Error
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {start}: a quotation mark opens and never closes. Close or remove it.") from None


def _header_fit(cells: list[str], vocabulary: Vocabulary) -> tuple[int, int]:
    filled = sum(bool(cell.strip()) for cell in cells[:MOST_COLUMNS])
    return (vocabulary.recognised(cells[:MOST_COLUMNS]) if filled > 1 else 0), filled


def _find_header(top: list[Row], vocabulary: Vocabulary) -> int:
    fits = [_header_fit(cells, vocabulary) for _, cells in top]
    widest = max(filled for _, filled in fits)
    # A title such as "Judge, my model" can hold a known word too, but is narrower than the table.
    wide = [at for at, (_, filled) in enumerate(fits) if filled >= max(widest - 1, 1) or fits[at][0] > 1]
    best = max(wide, key=lambda at: fits[at][0])
    return best if fits[best][0] > 1 else next(at for at in wide if fits[at][1] > 1 or widest == 1)


def _parts(
    rows: Iterator[Row], vocabulary: Vocabulary, findings: Findings, unit: str, delimiter: str
) -> Iterator[Part]:
    rows = (row for row in rows if "".join(row[1]).strip())
    top = list(itertools.islice(rows, HEADER_SEARCH))
    if not top:
        return
    at = _find_header(top, vocabulary)
    header, width = top[at][1], len(top[at][1])
    headers = [clean(cell) for cell in header]
    ragged: dict[int, int] = {}
    short, lone = [], []
    lines: list[int] = []
    batch: list[list[str]] = []
    characters = 0

    def part() -> Part:
        return Part(cells_of(headers, zip(*batch, strict=True)), np.array(lines), unit, delimiter=delimiter)

    for line, cells in itertools.chain(top[at + 1 :], rows):
        if cells == header:  # files joined end to end
            continue
        if width > 2 and not "".join(cells[1:]).strip():
            lone.append(line)
            continue
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                ragged[line] = len(cells)
                if len(ragged) > 10_000:
                    break
                continue
            if len(cells) < width and delimiter:
                short.append(line)
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        batch.append(cells)
        characters += sum(map(len, cells))
        if len(batch) * width >= PART_CELLS or characters >= PART_CHARACTERS:
            yield part()
            lines, batch, characters = [], [], 0
    if batch:
        yield part()
    cure = "Put quotation marks around a value that holds the separator, such as a decimal comma."
    findings.add(list(ragged), lambda line: f"{unit} {line}: {ragged[line]} values under {width} headers. {cure}")
    if short:
        findings.notes.append(f"Read the missing ends of {counted(len(short), unit)} as blank (first: {short[0]}).")
    if lone:
        findings.notes.append(f"Skipped {counted(len(lone), unit)} with only a first cell (first: {lone[0]}).")
