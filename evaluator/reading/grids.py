"""Delimited text and spreadsheets: rows of cells, with a header somewhere near the top."""

import csv
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from evaluator.errors import InputError
from evaluator.names import clean, counted, quoted
from evaluator.reading.columns import Vocabulary
from evaluator.reading.table import MOST_COLUMNS, Findings, Part, cell_text, cells_of, check_cells, too_many_columns
from evaluator.settings import MEGABYTE, EvaluatorSettings

DELIMITERS = "\t;,|"  # a tie goes to the one least likely to stand inside a value
HEADER_SEARCH = 50
LONGEST_LINE = 4_000_000
LONGEST_ROW = 16_000_000
SHEET_ROWS = 2**20
PART_CELLS = 100_000
PART_CHARACTERS = 8_000_000
LARGEST_STRING_TABLE = 100_000_000
UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')

Row = tuple[int, list[str]]


def delimited_parts(file: TextIO, vocabulary: Vocabulary, findings: Findings) -> Iterator[Part]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    top = [cells[0] for _, cells in _top((0, [line]) for line in _lines(file))]
    starts = [line[:100_000].rstrip("\r\n") for line in top if line.strip()]

    def fit(delimiter: str) -> tuple[int, int, int]:
        """Known headers, and failing those, rows of one width: decimal commas leave the header narrower."""
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in starts]
        known = max((_header_fit(row, vocabulary)[0] for row in rows), default=0)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return known, count, width

    delimiter = max(DELIMITERS, key=fit)
    header = max(
        (line.split(delimiter) for line in starts), key=lambda cells: _header_fit(cells, vocabulary)[0], default=[]
    )
    # A space after the separator is padding, except where it may be a response's own indentation.
    padded = not vocabulary.names("response", header) or any(cell.startswith(" ") for cell in header)
    rows = _delimited_rows(itertools.chain(top, _lines(file)), delimiter, padded=padded)
    yield from _parts(rows, vocabulary, findings, "line", delimiter)


def sheet_parts(path: Path, limits: EvaluatorSettings, vocabulary: Vocabulary, findings: Findings) -> Iterator[Part]:
    import openpyxl  # slow to import, and seldom needed

    with zipfile.ZipFile(path) as archive:
        # Everything but the sheets themselves is loaded whole.
        if sum(each.file_size for each in archive.infolist() if "/worksheets/" not in each.filename) > (
            LARGEST_STRING_TABLE
        ):
            raise InputError("The workbook holds too much text to open. Save it as CSV or Parquet.")
        # A program that writes formulas saves a blank or a 0 as each result, and asks the spreadsheet to work them out.
        calculated = not UNCALCULATED.search(archive.read("xl/workbook.xml"))

    def rows(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers record a wrong size
        # A stray cell in the last column, or one long shared text, makes a small file expand without end.
        seen, characters = 0, 0
        for line, row in zip(range(1, SHEET_ROWS + 1), sheet.iter_rows(values_only=True), strict=False):
            check_cells(seen := seen + len(row), limits)
            cells = ["" if value is None else cell_text(value) for value in row[: MOST_COLUMNS + 1]]
            if (characters := characters + len("".join(cells))) > limits.max_unpacked_mb * MEGABYTE:
                raise limits.past("max_unpacked_mb", "Unpacked, the file")
            yield line, cells

    def fit(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> int:
        top = itertools.islice(rows(sheet), HEADER_SEARCH)
        return max((_header_fit(cells, vocabulary)[0] for _, cells in top), default=0)

    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=calculated)
        fits = {sheet: fit(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
        best = [sheet for sheet, found in fits.items() if found == max(fits.values())]
        if len(best) > 1 and fits[best[0]]:
            titles = " and ".join(quoted(sheet.title) for sheet in best[:3])
            raise InputError(f"The sheets {titles} each hold a table. Keep one, or join them with a judge column.")
        if len(fits) > 1:
            findings.notes.append(f"Read the sheet {quoted(best[0].title)} only.")
        read = rows(best[0]) if calculated else _noting_formulas(rows(best[0]), findings)
        yield from _parts(read, vocabulary, findings, "row", "")


def _noting_formulas(rows: Iterator[Row], findings: Findings) -> Iterator[Row]:
    for line, cells in rows:
        yield line, cells
        if any(cell.startswith("=") for cell in cells):
            findings.notes.append(
                f"Formulas that were never calculated were read as text (first: row {line}). "
                "To use their results, open the workbook in a spreadsheet and save it."
            )
            break
    yield from rows


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise InputError(f"A line is over {LONGEST_LINE:,} characters long. Save the table with one row a line.")
        yield line.removesuffix("\x1a")


def _top(rows: Iterator[Row]) -> list[Row]:
    """The rows among which to seek the header."""
    top, characters = [], 0
    for row in itertools.islice(rows, HEADER_SEARCH):
        top.append(row)
        if (characters := characters + sum(map(len, row[1]))) > PART_CHARACTERS:
            break
    return top


def _delimited_rows(lines: Iterable[str], delimiter: str, *, padded: bool) -> Iterator[Row]:
    ran_out, start, characters = False, 1, 0
    pending: list[str] = []

    def watched() -> Iterator[str]:
        nonlocal ran_out, characters
        for line in lines:
            pending.append(line)
            if (characters := characters + len(line)) > LONGEST_ROW or len(pending) > SHEET_ROWS:
                raise csv.Error
            yield line
        ran_out = True

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=padded)
    try:
        for cells in reader:
            if ran_out:
                raise csv.Error
            if len(pending) > 1:
                # Two stray quotation marks would pair up, and swallow the rows between them.
                text = re.sub(rf'" +(?=[{delimiter}\n]|$)', '"', "".join(pending))
                next(csv.reader([text], delimiter=delimiter, skipinitialspace=padded, strict=True))
            if len(cells) > MOST_COLUMNS:
                if "".join(cells[MOST_COLUMNS:]).strip():
                    raise too_many_columns()
                del cells[MOST_COLUMNS:]
            yield start, cells
            start, characters = reader.line_num + 1, 0
            pending.clear()
    except csv.Error:
        if characters > LONGEST_LINE and not ran_out:
            raise InputError(
                f"line {start}: a quotation mark opens a value of over {LONGEST_LINE:,} characters. "
                "Close or remove the mark, or shorten the value."
            ) from None
        raise InputError(
            f"line {start}: a quotation mark opens and never closes, or closes inside a value. "
            "Close or remove it, and double any within a quoted value."
        ) from None


def _header_fit(cells: list[str], vocabulary: Vocabulary) -> tuple[int, int]:
    filled = sum(bool(cell.strip()) for cell in cells[:MOST_COLUMNS])
    return (vocabulary.recognised(cells[:MOST_COLUMNS]) if filled > 1 else 0), filled


def _find_header(top: list[Row], vocabulary: Vocabulary) -> int:
    fits = [_header_fit(cells, vocabulary) for _, cells in top]
    widest = max(filled for _, filled in fits)
    # A title such as "Judge, my model" can hold a known word too, but is narrower than the table.
    wide = [at for at, (_, filled) in enumerate(fits) if filled >= max(widest - 1, 1) or fits[at][0] > 1]
    best = max(wide, key=lambda at: fits[at][0])
    if fits[best][0] > 1:
        return best
    # Two columns, under one header: pandas leaves that of the row labels blank.
    return next(at for at in wide if fits[at][1] > 1 or widest == 1 or (len(top[at][1]) == 2 and not top[at][1][0]))


def _filled(rows: Iterator[Row]) -> Iterator[Row]:
    allowance = 2 * SHEET_ROWS
    for row in rows:
        if "".join(row[1]).strip():
            allowance += 3
            yield row
        elif (allowance := allowance - 1) < 0:
            raise InputError("The file has millions of blank lines. Remove them.")


def _parts(
    rows: Iterator[Row], vocabulary: Vocabulary, findings: Findings, unit: str, delimiter: str
) -> Iterator[Part]:
    rows = _filled(rows)
    if not (top := _top(rows)):
        return
    at = _find_header(top, vocabulary)
    header, width = top[at][1], len(top[at][1])
    headers = [clean(cell) for cell in header]
    ragged: dict[int, int] = {}
    short, lone, beside = [], [], []
    # Where the first cell alone says what a row is about, a bare id is a row of blanks and not a caption.
    keyed = not any(vocabulary.names(field, header[1:]) for field in ("system", "order", "model_b", "instruction_id"))
    skipped = 0
    lines: list[int] = []
    batch: list[list[str]] = []
    characters = 0
    # Each column of each part has an overhead, so a wide table gets larger parts.
    part_rows = max(PART_CELLS // width, min(1000, 10 * PART_CELLS // width))

    def part() -> Part:
        return Part(cells_of(headers, zip(*batch, strict=True)), np.array(lines), unit, delimiter=delimiter)

    for line, cells in itertools.chain(top[at + 1 :], rows):
        if (skipped := skipped + 1) > SHEET_ROWS:
            raise InputError("The file has over a million lines that hold no values. Remove them.")
        # Files joined end to end repeat the header, and any byte order mark.
        if cells[1:] == header[1:] and clean(cells[0]).strip('"') == headers[0]:
            continue
        if width > 2 and not "".join(cells[1:]).strip():
            is_id = keyed and len(cells[0].split()) == 1 and (len(cells) == width or not delimiter)
            if not is_id:
                lone.append(line)
                continue
        skipped -= 1
        if len(cells) != width:
            if not delimiter and "".join(cells[width:]).strip():  # in a sheet, nothing can have slipped sideways
                beside.append(line)
                if not "".join(cells[:width]).strip():
                    continue
            elif "".join(cells[width:]).strip():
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
        if len(batch) >= part_rows or characters >= PART_CHARACTERS:
            yield part()
            lines, batch, characters = [], [], 0
    if batch:
        yield part()
    cure = "Put quotation marks around a value that holds the separator, such as a decimal comma."
    findings.add(list(ragged), lambda line: f"{unit} {line}: {ragged[line]} values under {width} headers. {cure}")
    if short:
        findings.notes.append(f"Read the missing ends of {counted(len(short), unit)} as blank (first: {short[0]}).")
    if beside:
        findings.notes.append(f"Ignored cells without a header in {counted(len(beside), unit)} (first: {beside[0]}).")
    if lone:
        findings.notes.append(f"Skipped {counted(len(lone), unit)} with only a first cell (first: {lone[0]}).")
