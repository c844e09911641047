"""The files from which a new benchmark takes its instructions and systems."""

import functools
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.core.names import NameIndex
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Fields
from evaluator.reading.files import TableSource, read_table
from evaluator.reading.joining import read_joined
from evaluator.reading.judges import ReadOptions


def read_item_files(
    sources: Sequence[TableSource], settings: EvaluatorSettings, options: ReadOptions, *, with_texts: bool
) -> Fields:
    """One table of responses, or of the scores in any number of files."""
    if with_texts:
        if options.system:
            raise InputError("--system names the system of a --scores file. Give the responses a system column.")
        return Fields(read_table(sources[0], settings, options.vocabulary, options.encoding), options.vocabulary)
    tables = read_joined(sources, settings, options, lambda fields, _: [fields.table], check_choices=False)
    return Fields(functools.reduce(operator.add, tables), options.vocabulary)


def possible_systems(fields: Fields, settings: EvaluatorSettings) -> NameIndex | None:
    """The systems of a long table. A wide one's are known only from the gold."""
    column = fields.get("system")
    return NameIndex(column.distinct()) if column and len(column.texts) <= settings.max_systems else None


@contextmanager
def naming(sources: Sequence[TableSource], role: str) -> Iterator[None]:
    """Says which file each problem is in."""
    try:
        yield
    except InputError as error:
        where = sources[0].name if len(sources) == 1 and isinstance(sources[0], Path) else role
        raise InputError(*(f"{where}: {problem}" for problem in error.problems)) from None
