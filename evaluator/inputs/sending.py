"""What is sent to a board: only score files and their judge files, and no reasons, which may quote private texts."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex, quoted
from evaluator.core.options import option
from evaluator.core.provenance import PROMPT_IS_PUBLIC, RUN_HEADERS
from evaluator.core.settings import EvaluatorSettings
from evaluator.inputs.files import ScoreFile, is_container, score_files_in, under_name
from evaluator.judges.judge_file import JudgeFile
from evaluator.reading.columns import RECORDS, Fields, Vocabulary
from evaluator.reading.files import read_parts
from evaluator.reading.scores.cells import names_an_item
from evaluator.reading.scores.rows import ReadOptions
from evaluator.reading.table import Findings, Part, Table
from evaluator.sources.catalog import open_public_benchmarks


class Package(NamedTuple):
    name: str
    content: bytes
    form: dict[str, Any]
    notes: list[str]


def package(
    path: Path,
    form: dict[str, Any],
    served: Callable[[], list[str]],
    template: Callable[[str], str],
    judge: Path | None = None,
) -> Package:
    """The upload for a file, folder or zip. The board decides which benchmark each file is for.

    `served` gives the names of the board's benchmarks, and `template` the CSV template of one. This machine need not
    have them. `judge` is a judge file to send in place of any that lie in the folder or zip.
    """
    # The board applies its own limits.
    limits = EvaluatorSettings.load().model_copy(update={"max_unpacked_mb": float("inf"), "max_rows": 10**15})
    options = ReadOptions(encoding=form.get("encoding"), vocabulary=Vocabulary.parse(form.get("column", [])))
    name = (path.resolve() if path.is_dir() else path).name.encode(errors="replace").decode()
    given = ScoreFile(name, path, options, limits)
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as scratch:
        files, notes = [given], list[str]()
        if is_packed := is_container(path):
            files, notes = _score_files(given, served(), template, Path(scratch), is_named="benchmark" in form)
        judge_files = [("judge.yaml", JudgeFile.load(judge))] if judge else _judge_files(files, notes)
        tables = [_table(file) for file in files]
        if judge_files or any(RUN_HEADERS.intersection(table.headers) for table in tables):
            notes.append(PROMPT_IS_PUBLIC)
        if reasons := list(dict.fromkeys(header for table in tables for header in _reasons(table, options))):
            members = [each for pair in zip(files, tables, strict=True) for each in _as_csv_files(*pair, reasons)]
            shown = " and ".join(map(quoted, reasons))
            notes.append(f"Left out the text of {shown}: a judge's reasons never go to a board.")
            form = {field: value for field, value in form.items() if field != "encoding"}
            form["column"] = [each for each in form.get("column", []) if each.partition("=")[0].strip() != RECORDS]
        elif is_packed or judge:
            members = [(file.name, _bytes(file)) for file in files]
        else:
            return Package(name, path.read_bytes(), form, notes)
    members += [(member, file.to_yaml().encode()) for member, file in judge_files]  # without the user's comments
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members:
            archive.writestr(member, content)
    return Package(name or "scores.zip", packed.getvalue(), form, notes)


def _score_files(
    container: ScoreFile, served: list[str], template: Callable[[str], str], scratch: Path, *, is_named: bool
) -> tuple[list[ScoreFile], list[str]]:
    public = {each.name: each for each in open_public_benchmarks(container.limits)}

    @cache
    def items(name: str) -> NameIndex:
        return NameIndex(pd.read_csv(io.StringIO(template(name)), dtype=str, na_filter=False).iloc[:, 0].unique())

    def fits(fields: Fields) -> bool:
        for name in sorted(served, key=lambda name: name not in public):
            if (known := public.get(name)) and not known.files.recognises(fields):
                continue
            # Until a pairs benchmark is downloaded, it recognises any pairs.
            if (known and (known.ranks_systems or not known.needs_download)) or names_an_item(fields, items(name)):
                return True
        return False

    files, notes = score_files_in(container, served, fits, scratch)
    if not is_named and not any(file.stem in served or fits(file.start) for file in files):
        raise InputError(
            f"{files[0].label}: No benchmark of this board has its ids. Start from a benchmark's template, or choose "
            f"the benchmark with {option('benchmark')}."
        )
    return files, notes


def _judge_files(files: Sequence[ScoreFile], notes: list[str]) -> list[tuple[str, JudgeFile]]:
    """One that is not valid may hold a key, so it stays here."""
    valid = []
    for name, path in dict(file.judge_file for file in files if file.judge_file).items():
        try:
            valid.append((name, JudgeFile.load(path, name=quoted(name))))
        except InputError as error:
            notes.append(f"Left out {error.problems[0]}")
    return valid


def _bytes(file: ScoreFile) -> bytes:
    assert isinstance(file.source, Path)
    return file.source.read_bytes()


def _table(file: ScoreFile) -> Table:
    findings, options = Findings(), file.options
    try:
        return Table(read_parts(file.source, file.limits, options.vocabulary, findings, options.encoding), findings)
    except InputError as error:
        raise InputError(*(under_name(file.label, error) if file.container else error.problems)) from None


def _reasons(table: Table, options: ReadOptions) -> list[str]:
    fields = Fields(table, options.vocabulary)
    in_use = {header for field, header in options.vocabulary.chosen.items() if field != "reason"}
    return [header for header in table.headers if fields.could_be("reason", header) and header not in in_use]


def _as_csv_files(file: ScoreFile, table: Table, blank: Sequence[str]) -> list[tuple[str, bytes]]:
    """A file keeps its name, which may be its system's or its benchmark's. A board goes by content, not by suffix."""
    table.findings.raise_problems()  # the rows that could not be read would be lost without a word
    inside: dict[str, list[Part]] = {}
    for part in table.parts:
        inside.setdefault(part.file, []).append(part)
    return [
        (f"{file.name}/{name}" if len(inside) > 1 else file.name, _as_csv(table.with_parts(parts), blank).encode())
        for name, parts in inside.items()
    ]


def _as_csv(table: Table, blank: Sequence[str]) -> str:
    """The table as CSV. A semicolon delimiter is kept, since it shows that commas in numbers are decimal marks."""
    cells = {header: table.column(header).map(str, object) for header in table.headers if header not in blank}
    frame = pd.DataFrame(cells).reindex(columns=table.headers)
    return frame.to_csv(index=False, sep=";" if table.semicolons else ",", lineterminator="\r\n")
