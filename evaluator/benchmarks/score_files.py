"""Reads users' score files against a benchmark of either track."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.texts import short_hash
from evaluator.core.errors import InputError
from evaluator.core.names import fold, quoted
from evaluator.core.options import option
from evaluator.core.provenance import Provenance
from evaluator.core.scores import Scores
from evaluator.reading.columns import Fields
from evaluator.reading.files import TableSource
from evaluator.reading.scores.joining import read_joined
from evaluator.reading.scores.provenance import read_provenance
from evaluator.reading.scores.rows import ReadOptions


def read_scores(
    benchmark: Benchmark,
    sources: Sequence[TableSource],
    options: ReadOptions,
    others: Callable[[], Iterable[Benchmark]] = tuple,
) -> list[Scores]:
    """Reads the judges in some files. If a file fits one of the `others` instead, the error says so."""
    benchmark.download()

    def read(fields: Fields, options: ReadOptions) -> list[Scores]:
        for record in read_provenance(fields)[1]:
            if record:
                _check_made_for(benchmark, record, fields.table.findings.notes)
        try:
            return benchmark.files.read(fields, options)
        except InputError as error:
            raise InputError(*_other_benchmark(benchmark, fields, others) or error.problems) from None

    layout = benchmark.files.layout
    if options.reasons:
        layout = replace(layout, optional=(*layout.optional, "reason"))
    return read_joined(
        sources, benchmark.settings, options, read, layout=layout, only_system=benchmark.files.only_system
    )


def texts_hash(benchmark: Benchmark) -> str:
    """Tells a benchmark's texts from others, whatever its name, gold or criterion."""
    return short_hash(benchmark.texts_id("reward").encode())


def _check_made_for(benchmark: Benchmark, record: Provenance, notes: list[str]) -> None:
    """An own benchmark takes another's scores if it has the same texts and criterion, as after new labels."""
    if record.benchmark is None:
        return
    other_texts = not benchmark.builtin and benchmark.has_texts and record.texts != texts_hash(benchmark)
    again = f"judge {benchmark.name} in a new run"
    if record.benchmark != benchmark.name and (benchmark.builtin or other_texts):
        raise InputError(
            f"These scores were made for the benchmark {quoted(record.benchmark)}, not for {quoted(benchmark.name)}. "
            f"Choose that with {option('benchmark')}, or {again}."
        )
    criterion = benchmark.manifest.criterion
    if record.criterion and criterion and fold(record.criterion) != fold(criterion):
        if not (record.own_criterion and record.benchmark == benchmark.name):
            # A board shows this message to anyone.
            rates = quoted(criterion) if benchmark.public_criterion else "something else"
            raise InputError(
                f"These scores were made for {quoted(record.benchmark)} and rate {quoted(record.criterion)}, but "
                f"{benchmark.title} rates {rates}. Choose their benchmark, or {again}."
            )
        if (kept := f"The judge was asked for its own criterion, not for that of {benchmark.title}.") not in notes:
            notes.append(kept)
    note = f"The texts of {benchmark.title} have changed since these scores were made. If any was edited, {again}."
    if other_texts and note not in notes:
        notes.append(note)


def _other_benchmark(benchmark: Benchmark, fields: Fields, others: Callable[[], Iterable[Benchmark]]) -> list[str]:
    with suppress(InputError):  # its columns are at fault, and the reader has said so
        if not benchmark.files.recognises(fields):
            fitting = [other for other in others() if other.files.recognises(fields)]
            if fitting:
                titles = " or ".join(other.title for other in fitting)
                choices = option("benchmark", *(other.name for other in fitting))
                return [f"This file fits {titles}, not {benchmark.title}. Choose that with {choices}."]
    return []
