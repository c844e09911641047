"""The one way from users' scores to judges on benchmarks, for the command line, the library and the board."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.reported import linked_model_id
from evaluator.benchmarks.score_files import read_scores
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import MAX_NAME_LENGTH, bare_model, fold, listed, provider_of, quoted
from evaluator.core.options import option
from evaluator.core.realizations import REALIZATIONS, Realization, plain_name
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.inputs.files import ScoreFile, as_one_source, has_scores, is_container, score_files_in, under_name
from evaluator.inputs.judge_files import with_judge_files
from evaluator.ranking.benchmark import RankingBenchmark
from evaluator.reading.columns import Fields
from evaluator.reading.files import TableSource
from evaluator.reading.scores.cells import long_cells
from evaluator.reading.scores.provenance import read_provenance
from evaluator.reading.scores.rows import ReadOptions
from evaluator.reading.scores.systems import file_stem

ONE_JUDGE = "Scores on several benchmarks must be from one model in one realization."


class ReadInput(NamedTuple):
    judges: dict[Benchmark, list[Scores]]
    notes: list[str]  # on the input as a whole; each judge has its own too


@dataclass(frozen=True)
class Continued:
    """What an earlier submission fixes for the scores that replace it, or join it."""

    realization: str | None
    rows: Mapping[str, Judge]  # by benchmark, the judges that stay unless it has new scores


def read_input(
    sources: Sequence[TableSource],
    options: ReadOptions,
    settings: EvaluatorSettings,
    known: Callable[[], Sequence[Benchmark]],
    named: Sequence[Benchmark] = (),
    *,
    file_name: str = "",
    has_model_id: bool = False,
    earlier: Continued | None = None,
) -> ReadInput:
    """Reads tables, files, folders and zips, each file against the benchmark whose items it scores.

    A run's file says which. Where another fits several, its name decides, and then the benchmarks that the user
    `named`. Scores for a single benchmark must be for the named one, if there is just one. `known` opens the others
    that a file may be for. `file_name` is the user's name for an upload, which is stored under another.
    """
    given = [ScoreFile(file_name or _name_of(source), source, options, settings) for source in sources]
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as scratch:
        if len(named) == 1 and not any(map(is_container, sources)):
            groups = {named[0]: given}
        else:
            benchmarks = list(({each.name: each for each in known()} | {each.name: each for each in named}).values())
            files = _with_members(given, benchmarks, Path(scratch), notes)
            groups = _by_benchmark(files, benchmarks, named, notes)
        judges = {
            benchmark: with_judge_files(benchmark, scores, groups[benchmark], options, notes)
            for benchmark, scores in _read_each(groups, options, known, Path(scratch)).items()
        }
    labels = {benchmark: files[0].label if len(groups) > 1 else "The file" for benchmark, files in groups.items()}
    return ReadInput(_as_one_judge(judges, labels, options, earlier, has_model_id=has_model_id), notes)


def _name_of(source: TableSource) -> str:
    if not isinstance(source, Path):
        return ""
    return source.resolve().name if source.is_dir() else source.name


def _with_members(
    given: Sequence[ScoreFile], benchmarks: Sequence[Benchmark], scratch: Path, notes: list[str]
) -> list[ScoreFile]:
    def fits(fields: Fields) -> bool:
        return any(benchmark.files.recognises(fields) for benchmark in benchmarks)

    files = []
    for file in given:
        if is_container(file.source):
            members, left_out = score_files_in(file, [each.name for each in benchmarks], fits, scratch)
            files += members
            notes += left_out
        else:
            files.append(file)
    return files


def _by_benchmark(
    files: Sequence[ScoreFile], benchmarks: Sequence[Benchmark], named: Sequence[Benchmark], notes: list[str]
) -> dict[Benchmark, list[ScoreFile]]:
    """Each benchmark's files, in the order of `benchmarks`. Refuses every file whose benchmark stays unknown."""
    chosen: dict[ScoreFile, Benchmark] = {}
    problems: list[str] = []
    for file in files:
        try:
            chosen[file] = _benchmark_of(file, benchmarks, named)
        except InputError as error:
            problems += under_name(file.label, error) if file.container or len(files) > 1 else error.problems
    if problems:
        raise InputError(*problems)
    used = [benchmark for benchmark in benchmarks if benchmark in chosen.values()]
    if len(used) == 1 and len(named) == 1:
        return {named[0]: list(files)}
    groups = {benchmark: [file for file in files if chosen[file] is benchmark] for benchmark in used}
    for benchmark, group in groups.items():
        _check_copies(benchmark, group)
        if len(files) > 1 and any(file.name and file.stem != benchmark.name for file in group):
            shown = listed((quoted(file.name or file.label) for file in group), len(group), most=3)
            notes.append(f"Read {shown} for {benchmark.title}.")
    return groups


def _benchmark_of(file: ScoreFile, benchmarks: Sequence[Benchmark], named: Sequence[Benchmark]) -> Benchmark:
    by_name = next((each for each in benchmarks if each.name == file.stem), None)
    fallback = by_name or (named[0] if len(named) == 1 else benchmarks[0] if len(benchmarks) == 1 else None)
    try:
        made_for = {record.benchmark for record in read_provenance(file.start)[1] if record}
        if recorded := [each for each in benchmarks if each.name in made_for]:
            return recorded[0]
        fitting = _fitting(file, benchmarks)
    except InputError:
        if fallback:
            return fallback  # reading it there says what is wrong
        raise
    if not fitting:
        return fallback or _raise_unknown(file)
    narrowings: list[Callable[[list[Benchmark]], list[Benchmark]]] = [
        lambda found: [each for each in found if _has_systems_of(each, file.start)],
        lambda found: [each for each in found if each is by_name],
        lambda found: _named_in(file.name, found),
        lambda found: [each for each in found if each in named],
        lambda found: _named_in(file.container, found),
    ]
    for narrowed in narrowings:
        if len(fitting) > 1:
            fitting = narrowed(fitting) or fitting
    if len(fitting) > 1:
        raise InputError(
            f"It fits {' and '.join(each.title for each in fitting)}, and its name does not tell which benchmark it "
            f"is for. Name the file as in {fitting[0].name}.csv, or choose with "
            f"{option('benchmark', *(each.name for each in fitting))}."
        )
    return fitting[0]


def _fitting(file: ScoreFile, benchmarks: Sequence[Benchmark]) -> list[Benchmark]:
    """The benchmarks whose items the file names. Pairs are downloaded if only their ids tell them apart."""
    found = [each for each in benchmarks if each.files.recognises(file.start)]
    for each in sorted(found, key=lambda each: each.name != file.stem) if len(found) > 1 else ():
        if not each.ranks_systems:
            with suppress(DownloadError):
                each.download()
            if each.name == file.stem and each.files.recognises(file.start):
                return [each]
    return [each for each in found if each.files.recognises(file.start)]


def _has_systems_of(benchmark: Benchmark, fields: Fields) -> bool:
    if not isinstance(benchmark, RankingBenchmark):
        return True
    names = fields.first_texts("system") if fields.has("system") else fields.table.headers
    return any(benchmark.systems.find_loosely(name) >= 0 for name in names[:100])


def _named_in(name: str, benchmarks: Sequence[Benchmark]) -> list[Benchmark]:
    """Those whose name or title is among the words of `name`. summeval-consistency.csv does not name summeval."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", fold(text)))

    given = words(name)
    found = [(each, words(text)) for each in benchmarks for text in (each.name, each.title) if words(text) <= given]
    return list(dict.fromkeys(each for each, own in found if not any(own < other for _, other in found)))


def _raise_unknown(file: ScoreFile) -> Benchmark:
    fields = file.start
    fields.check_choices()
    if not has_scores(fields):
        long_cells(fields, "score", file.limits)  # says which columns are missing
    ids = next((fields.first_texts(field) for field in ("instruction_id", "pair_id") if fields.has(field)), [])
    raise InputError(
        f"No known benchmark has its ids{f', such as {quoted(ids[0])}' if ids else ''}. Start from a benchmark's "
        f"template, or choose the benchmark with {option('benchmark')}."
    )


def _check_copies(benchmark: Benchmark, files: Sequence[ScoreFile]) -> None:
    """Members are joined into one table, so two of one name must differ in their judge or, by folder, their system."""
    seen: dict[tuple[str, str], ScoreFile] = {}
    for file in files:
        first = seen.setdefault((file.container, file.stem), file)
        if first is file or not file.container:
            continue
        if not file.start.has("judge") and (file.start.has("system") or not file.start.has("score")):
            raise InputError(f"{quoted(first.name)} and {quoted(file.name)} are both for {benchmark.name}. Keep one.")


def _read_each(
    groups: Mapping[Benchmark, Sequence[ScoreFile]],
    options: ReadOptions,
    known: Callable[[], Sequence[Benchmark]],
    scratch: Path,
) -> dict[Benchmark, list[Scores]]:
    """Raises the problems of all the files at once."""
    judges = {}
    problems: list[str] = []
    for benchmark, files in groups.items():
        members = [file for file in files if file.container]
        sources = [file.source for file in files if not file.container]
        for container in dict.fromkeys(file.container for file in members):
            sources.append(as_one_source([file for file in members if file.container == container], scratch))
        reading = options
        if members or len(groups) > 1:  # or a judge would be named after its benchmark
            name = file_stem(members[0].container)[:MAX_NAME_LENGTH] if members else ""
            reading = replace(options, fallback_name=name or options.fallback_name, names_from_files=False)
        try:
            judges[benchmark] = read_scores(benchmark, sources, reading, known)
        except DownloadError:
            raise
        except InputError as error:
            is_unnamed = len(files) == 1 and (members or len(groups) > 1)
            problems += under_name(files[0].label, error) if is_unnamed else error.problems
    if problems:
        raise InputError(*problems)
    return judges


def _as_one_judge(
    judges: dict[Benchmark, list[Scores]],
    labels: Mapping[Benchmark, str],
    options: ReadOptions,
    earlier: Continued | None,
    *,
    has_model_id: bool,
) -> dict[Benchmark, list[Scores]]:
    """Gives each benchmark's scores the model and realization that the others name. Refuses files that disagree."""
    others = {}
    if earlier:
        sent = {benchmark.name for benchmark in judges}
        others = {f"the submission's row on {name}": judge for name, judge in earlier.rows.items() if name not in sent}
        if all(len(scores) == 1 and not scores[0].judge.realization for scores in judges.values()):
            judges = {benchmark: [_in_realization(each, earlier.realization)] for benchmark, (each,) in judges.items()}
    if len(judges) + len(others) == 1:
        return judges
    if crowded := [f"{labels[each]} holds {len(scores)} judges." for each, scores in judges.items() if len(scores) > 1]:
        raise InputError(*crowded, f"{ONE_JUDGE} Give each judge on its own.")
    everyone = [*others.items(), *((labels[each], scores[0].judge) for each, scores in judges.items())]
    models = [(place, judge.model) for place, judge in everyone if judge.model]
    if not has_model_id:
        cure = f"Give each judge on its own or, if they are one, give it a {option('model_id')}."
        _check_equal(models, bare_model, "model", cure)
        _check_equal([each for each in models if provider_of(each[1])], linked_model_id, "model", cure)
    model = models[0][1] if models else None
    name = options.name or model or everyone[-1][1].name
    realization = next(filter(None, (judge.realization for _, judge in everyone)), None)
    united = {each: _in_realization(scores[0], realization) for each, scores in judges.items()}
    everyone = [*others.items(), *((labels[each], scores.judge) for each, scores in united.items())]
    cure = f"Give each on its own, or name the one with {option('realization')}."
    _check_equal([(place, judge.realization or "none") for place, judge in everyone], str, "realization", cure)
    return {benchmark: [scores.described(name=name, model=model)] for benchmark, scores in united.items()}


def _in_realization(scores: Scores, realization: str | None) -> Scores:
    """Scores that declare no realization take this one, if they are on its scale."""
    scale = REALIZATIONS.get(plain_name(realization), Realization())
    if scores.judge.realization or np.any((scores.values < scale.low) | (scores.values > scale.high)):
        return scores
    return scores.described(realization=realization or None)


def _check_equal(values: Sequence[tuple[str, str]], key: Callable[[str], str], what: str, cure: str) -> None:
    for place, value in values[1:]:
        first_place, first = values[0]
        if key(value) != key(first):
            raise InputError(
                f"{place} has the {what} {quoted(value)}, but {first_place} has {quoted(first)}. {ONE_JUDGE} {cure}"
            )
