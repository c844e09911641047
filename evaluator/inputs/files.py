"""Finds the score files in a folder or a zip, by what each file holds."""

import os
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from evaluator.core.errors import InputError
from evaluator.core.names import clean, fold, listed, quoted
from evaluator.core.settings import MEGABYTE, EvaluatorSettings
from evaluator.reading.columns import Fields, is_index
from evaluator.reading.files import TableSource, read_parts
from evaluator.reading.formats.unpacking import MAX_MEMBERS, NOT_DATA, check_readable, is_damage
from evaluator.reading.scores.cells import holds_scores_or_words
from evaluator.reading.scores.rows import ReadOptions
from evaluator.reading.scores.systems import file_stem
from evaluator.reading.table import Findings, Table
from evaluator.reading.tools import with_standard_columns

# What a run, a spreadsheet or an operating system leaves beside the score files.
INCIDENTAL = re.compile(r"^(\.(?!\.$)|~\$|__MACOSX$|thumbs\.db$|desktop\.ini$)|\.run\.sqlite|\.earlier-\d+\.", re.I)
RUN_SUFFIX = ".run.sqlite"
JUDGE_FILE = re.compile(r"(^|[./])judge\.ya?ml$", re.I)
TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".gz"}


@dataclass(frozen=True, eq=False)
class ScoreFile:
    """`name` is the user's name for it. For a member of a folder or zip, that is its path inside `container`."""

    name: str
    source: TableSource
    options: ReadOptions
    limits: EvaluatorSettings
    container: str = ""
    judge_file: tuple[str, Path] | None = None  # the name and the file of one that lies beside it

    @property
    def stem(self) -> str:
        return fold(file_stem(self.name))

    @property
    def label(self) -> str:
        """Its name in a message."""
        name = clean(self.name)
        return (name if len(name) <= 80 else f"{name[:40]}...{name[-37:]}") or "The table"

    @cached_property
    def start(self) -> Fields:
        """Its first rows, which show what it holds."""
        vocabulary, findings = self.options.vocabulary, Findings()
        with closing(read_parts(self.source, self.limits, vocabulary, findings, self.options.encoding)) as parts:
            first = next((part for part in parts if len(part.lines)), None)
        if first is None:
            findings.raise_problems()
            raise InputError("The file has no rows. It needs a header, and a row for each value below it.")
        return Fields(with_standard_columns(Table([first], findings), vocabulary), vocabulary)


def is_container(source: TableSource) -> bool:
    """Whether this is a folder or a zip of files. A workbook or an inspect_ai log is a zip too, but is one file."""
    if not isinstance(source, Path):
        return False
    if source.is_dir():
        return True
    try:
        with source.open("rb") as file:
            if file.read(2) != b"PK":
                return False
        with zipfile.ZipFile(source) as archive:
            return {"xl/workbook.xml", "_journal/start.json"}.isdisjoint(archive.namelist())
    except Exception as error:
        if isinstance(error, OSError) or is_damage(error):
            return False  # reading it as a file says what is wrong
        raise


def score_files_in(
    container: ScoreFile, benchmarks: Collection[str], fits: Callable[[Fields], bool], scratch: Path
) -> tuple[list[ScoreFile], list[str]]:
    """The score files of a folder or zip, and notes on what it lacks or leaves out. A zip is unpacked into `scratch`.

    A file counts if it holds scores that `fits` accepts, or has a benchmark's exact name. If none does, the files that
    hold any scores are returned, so that the caller can say why they do not fit.
    """
    path, limits = container.source, container.limits
    assert isinstance(path, Path)
    members = list(_folder_members(path, benchmarks) if path.is_dir() else _zip_members(path, limits, scratch))
    fitting: list[ScoreFile] = []
    unfitting: list[ScoreFile] = []
    problems: list[str] = []
    faults: list[str] = []  # shown only if no file holds scores
    for name, source in members:
        if source is None or JUDGE_FILE.search(name):
            continue
        file = ScoreFile(name, source, container.options, limits, container.name)
        if file.stem in benchmarks:
            fitting.append(file)
            continue
        try:
            if has_scores(file.start):
                (fitting if fits(file.start) else unfitting).append(file)
                continue
            fault = file.start.lacks("instruction_id", "system", "score")
            is_meant = fits(file.start) and not file.start.has("response") and not file.start.has("instruction")
        except InputError as error:
            fault, is_meant = error, PurePosixPath(name).suffix.lower() in TABLE_SUFFIXES
        # Leaving out a broken score file would change the result.
        (problems if is_meant else faults).extend(under_name(file.label, fault))
    if problems:
        raise InputError(*problems)
    notes = _unfinished_runs(path)
    if not (files := fitting or unfitting):
        raise InputError(f"No file in the {'folder' if path.is_dir() else 'zip'} holds scores.", *notes, *faults[:10])
    _check_names(files, benchmarks)
    judge_files = {name: source for name, source in members if source and JUDGE_FILE.search(name)}
    files = [replace(file, judge_file=_judge_file_of(file.name, judge_files)) for file in files]
    used = {file.name for file in files} | {file.judge_file[0] for file in files if file.judge_file}
    if unused := [name for name in judge_files if name not in used]:
        shown = listed(map(quoted, unused), len(unused), most=5)
        notes.append(f"Left out {shown}: a judge file must be called judge.yaml, or be named after its score file.")
    others = [name for name, _ in members if name not in used and name not in judge_files]
    shown = listed(map(quoted, others), len(others), most=5)
    if others:
        notes.append(f"Left out what holds no scores of a known benchmark: {shown}.")
    return files, notes


def _judge_file_of(scores: str, judge_files: Mapping[str, Path]) -> tuple[str, Path] | None:
    """For scores.csv, that is scores.judge.yaml, or else the nearest judge.yaml."""
    path = PurePosixPath(scores)
    found = {fold(name.rpartition(".")[0]): (name, file) for name, file in judge_files.items()}
    stems = (f"{path}.judge", path.with_suffix(".judge"), *(folder / "judge" for folder in path.parents))
    return next(filter(None, (found.get(fold(str(stem))) for stem in stems)), None)


def _unfinished_runs(container: Path) -> list[str]:
    """A note on the run files that have no score file yet. A run writes that only when its benchmark is finished."""
    if container.is_dir():
        names = {os.fsencode(path.name).decode(errors="replace") for path in container.iterdir()}
    else:
        with zipfile.ZipFile(container) as archive:
            names = {name.replace("\\", "/") for name in archive.namelist()}
    expected = {name.removesuffix(RUN_SUFFIX) for name in names if name.endswith(RUN_SUFFIX)}
    missing = sorted(file_stem(name) for name in expected - names if not _is_incidental(name))
    if not missing:
        return []
    shown = listed(map(quoted, missing), len(missing))
    return [f"The run is unfinished, and has no scores yet on {shown}. Repeat its command to finish it."]


def under_name(label: str, error: InputError) -> list[str]:
    return [f"{label}: {problem}" for problem in error.problems]


def has_scores(fields: Fields) -> bool:
    """Whether a table has the columns of a score file, in any layout."""
    if fields.has("pair_id") and (fields.has("decision") or fields.has("score_a")):
        return True
    headers = fields.table.headers
    if not fields.has("instruction_id") and not any(map(is_index, headers)):
        return False
    if fields.has("score") or fields.has("system"):
        return fields.has("score")
    others = [header for header in headers if header != fields.header("instruction_id") and not is_index(header)]
    return (
        not fields.has("response") and sum(holds_scores_or_words(fields.table.column(header)) for header in others) > 1
    )


def as_one_source(files: Sequence[ScoreFile], scratch: Path) -> TableSource:
    """Several members as a zip of their own, which is read as one table."""
    if len(files) == 1:
        return files[0].source
    path = Path(tempfile.mkdtemp(dir=scratch), "parts.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in files:
            assert isinstance(file.source, Path)
            with file.source.open("rb") as content, archive.open(file.name, "w", force_zip64=True) as packed:
                shutil.copyfileobj(content, packed)
    return path


def _check_names(files: Sequence[ScoreFile], benchmarks: Collection[str]) -> None:
    """Refuses two files of one name. Files of one system each may share it, since their folders name the systems."""
    seen: dict[str, ScoreFile] = {}
    for file in files:
        first = seen.setdefault(file.stem, file)
        if first is not file and file.stem in benchmarks:
            raise InputError(f"{quoted(first.name)} and {quoted(file.name)} are both for {file.stem}. Keep one.")
    if repeated := [name for name, count in Counter(file.name for file in files).items() if count > 1]:
        raise InputError(f"The zip holds two files named {quoted(repeated[0])}. Keep one, or rename one.")


def _is_incidental(name: str) -> bool:
    return any(INCIDENTAL.search(part) for part in PurePosixPath(name).parts)


def _may_be_data(name: str) -> bool:
    path = PurePosixPath(name)
    is_prose = path.suffix.lower() in NOT_DATA or path.stem.lower() in ("readme", "license")
    return not is_prose or bool(JUDGE_FILE.search(name))


def _folder_members(folder: Path, benchmarks: Collection[str]) -> Iterator[tuple[str, Path | None]]:
    """Each name, with its file if that may be data. Only a subfolder that is named after a benchmark is entered."""
    for path in sorted(folder.iterdir()):
        name = os.fsencode(path.name).decode(errors="replace")
        if _is_incidental(name):
            continue
        if path.is_dir() and fold(name) in benchmarks and not (path / "benchmark.json").exists():
            yield from ((f"{name}/{inner}", file) for inner, file in _folder_members(path, ()))
        else:
            yield name, path if path.is_file() and _may_be_data(name) else None


def _zip_members(path: Path, limits: EvaluatorSettings, scratch: Path) -> Iterator[tuple[str, Path | None]]:
    """As `_folder_members`. No member's name becomes a path, so that any name is safe."""
    target = Path(tempfile.mkdtemp(dir=scratch))
    try:
        with zipfile.ZipFile(path) as archive:
            if len(archive.infolist()) > MAX_MEMBERS:
                raise InputError(f"The archive holds over {MAX_MEMBERS:,} files. Join them into fewer.")
            # Windows PowerShell writes backslashes between folders.
            named = [(entry.filename.replace("\\", "/"), entry) for entry in archive.infolist()]
            named = [(name, entry) for name, entry in named if not name.endswith("/") and not _is_incidental(name)]
            data = [entry for name, entry in named if _may_be_data(name)]
            # zipfile gives no more of a member than its stated size.
            if sum(entry.file_size for entry in data) > limits.max_unpacked_mb * MEGABYTE:
                raise limits.over_limit("max_unpacked_mb", "Unpacked, the file")
            check_readable(data)
            for number, (name, entry) in enumerate(sorted(named, key=lambda member: member[0])):
                if not _may_be_data(name):
                    yield name, None
                    continue
                with archive.open(entry) as packed, (target / str(number)).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                yield name, target / str(number)
    except Exception as error:
        if not is_damage(error):
            raise
        raise InputError(f"The file is damaged or cut short ({type(error).__name__}). Zip it again.") from error
