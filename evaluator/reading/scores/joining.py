"""Several score files, read and joined into the tables that belong together. No benchmark is needed."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.provenance import RUN_HEADERS
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Fields
from evaluator.reading.files import TableSource, read_table
from evaluator.reading.scores.own_tables import with_only_system
from evaluator.reading.scores.rows import ReadOptions
from evaluator.reading.scores.systems import (
    count_systems,
    file_stem,
    with_baseline_rows,
    with_systems,
    with_versions_apart,
)
from evaluator.reading.selection import Layout
from evaluator.reading.table import Table

T = TypeVar("T")

KEY_FIELDS = ("instruction_id", "system", "score")


@dataclass(frozen=True)
class _File:
    name: str
    fields: Fields


def read_joined(
    sources: Sequence[TableSource],
    settings: EvaluatorSettings,
    options: ReadOptions,
    read: Callable[[Fields, ReadOptions], list[T]],
    *,
    check_choices: bool = True,
    layout: Layout | None = None,
    only_system: str | None = None,
    versions_apart: bool = False,
) -> list[T]:
    """Joins the files, and applies `read` to each joined table. Raises the problems of all the files at once.

    Files that name their judges are one table, since a judge may span them. So are files that hold one system each.
    Turn `check_choices` off where the chosen columns may belong to another file of the command.
    With a `layout`, only the columns that it uses are read. With an `only_system`, each file stands by itself.
    With `versions_apart`, files that score one system on the same
    instructions hold versions of it, which take the files' names.
    """
    problems: list[str] = []

    def report(error: InputError, name: str) -> None:
        problems.extend(f"{name}: {problem}" if name and len(sources) > 1 else problem for problem in error.problems)

    names, tables = [], []
    for source in sources:
        name = source.name if isinstance(source, Path) else options.fallback_name
        try:
            table = read_table(source, settings, options.vocabulary, options.encoding, layout)
        except InputError as error:
            report(error, name)
            continue
        names.append(name)
        tables.append(_with_folder(table, source, sources))
    if problems and not tables:
        raise InputError(*problems)
    if only_system and not options.system:
        tables = [with_only_system(Fields(table, options.vocabulary), only_system, "score") for table in tables]
    tables = with_systems(tables, options)
    if versions_apart:
        tables = with_versions_apart(tables, options)
    files = [_File(name, Fields(table, options.vocabulary)) for name, table in zip(names, tables, strict=True)]
    groups = [[file] for file in files] if only_system else _groups(files)
    results: list[T] = []
    for group, judge in zip(groups, _judge_names(groups, options), strict=True):
        try:
            fields = Fields(_joined(group), options.vocabulary)
            if check_choices:
                fields.check_choices()
            fields = Fields(with_baseline_rows(fields), options.vocabulary)
            fields.note_roles(*(layout.usual if layout else (*KEY_FIELDS, "criterion")), "judge")
            results += read(fields, dataclasses.replace(options, fallback_name=judge))
        except InputError as error:
            report(error, group[0].name if len(group) == 1 else "")
    if problems:
        raise InputError(*problems)
    return results


def _with_folder(table: Table, source: TableSource, sources: Sequence[TableSource]) -> Table:
    """Adds the folder to a file's name, since some tools give all their outputs the same name."""
    if not isinstance(source, Path):
        return table
    if sum(isinstance(other, Path) and other.name == source.name for other in sources) == 1:
        return table
    return table.with_parts(dataclasses.replace(part, file=str(source.parent / part.file)) for part in table.parts)


def _groups(files: list[_File]) -> list[list[_File]]:
    if len(files) == 1:
        return [files]
    counts = [count_systems(file.fields) for file in files]
    shared = {_headers(file) for file, count in zip(files, counts, strict=True) if count != 1}
    groups: dict[object, list[_File]] = {}
    for number, (file, count) in enumerate(zip(files, counts, strict=True)):
        headers = _headers(file)
        if _names_judges(file) and headers in shared:
            key: object = headers
        elif count == 1:
            key = "one system, named judge" if _names_judges(file) else "one system"
        else:
            key = number
        groups.setdefault(key, []).append(file)
    # One system alone cannot be ranked, so beside a single file of others it can only be an addition to them.
    if len(files) == 2 and min(counts) == 1 and max(counts) > 1 and not any(map(_names_judges, files)):
        first, second = files
        first.fields.table.findings.notes.append(f"Read {quoted(first.name)} and {quoted(second.name)} as one judge.")
        return [files]
    return list(groups.values())


def _headers(file: _File) -> tuple[str, ...]:
    """Without the record, so that a run's file joins one from before runs had records."""
    return tuple(header for header in file.fields.table.headers if header not in RUN_HEADERS)


def _names_judges(file: _File) -> bool:
    return file.fields.find("judge") is not None


def _joined(group: list[_File]) -> Table:
    """One table, under the headers that the first file gives to the key fields."""
    first = group[0].fields
    table = first.table
    for file in group[1:]:
        headers = ((file.fields.header(field), first.header(field)) for field in KEY_FIELDS)
        table += file.fields.table.renamed({theirs: ours for theirs, ours in headers if theirs and ours})
    return table


def _judge_names(groups: list[list[_File]], options: ReadOptions) -> list[str]:
    """What each group's judge is called, if nothing else names it."""
    stems = [file_stem(group[0].name) if len(group) == 1 and options.names_from_files else "" for group in groups]
    names = [stem or options.fallback_name for stem in stems]
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
