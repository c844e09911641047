"""The library's functions, which the command line calls too."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import MANIFEST, About
from evaluator.benchmarks.groups import SUITE
from evaluator.core.errors import InputError, validated
from evaluator.core.options import option, with_arguments
from evaluator.core.scores import Scores, told_apart
from evaluator.core.settings import EvaluatorSettings
from evaluator.decisions.labels import HumanScores, read_labels
from evaluator.decisions.ranking import rank
from evaluator.decisions.result import SystemRanking
from evaluator.decisions.scales import Scale
from evaluator.decisions.scores import JudgedResponses, read_judged
from evaluator.inputs.scores import ReadInput, read_input
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.functions.calls import JudgeFunction
from evaluator.judges.functions.judge import score_with
from evaluator.pairs.create import create_pairs
from evaluator.pairs.preferences import holds_preferences, read_preferences
from evaluator.ranking.create import create
from evaluator.ranking.item_files import naming
from evaluator.reading.columns import Vocabulary
from evaluator.reading.files import TableSource
from evaluator.reading.scores.rows import ReadOptions
from evaluator.report import Report, breakdowns_by, measure_all
from evaluator.sources.catalog import DEFAULT_BENCHMARK, open_benchmark, open_public_benchmarks
from evaluator.suite_report import SuiteReport

Data = pd.DataFrame | str | os.PathLike[str]
Benchmarks = str | Path | Sequence[str | Path] | None
P = ParamSpec("P")
T = TypeVar("T")


def for_library(function: Callable[P, T]) -> Callable[P, T]:
    """The function with errors and notes that name its arguments, where the command line's name flags."""

    @functools.wraps(function)
    def with_argument_names(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            result = function(*args, **kwargs)
        except InputError as error:
            error.problems = tuple(map(with_arguments, error.problems))
            error.args = ("\n".join(error.problems),)
            raise
        except RunStoppedError as stop:
            stop.args = (with_arguments(str(stop)),)
            raise
        if isinstance(result, SystemRanking):
            return cast(T, result.model_copy(update={"notes": tuple(map(with_arguments, result.notes))}))
        return cast(T, list(map(with_arguments, result))) if isinstance(result, list) else result

    with_argument_names.__module__ = "evaluator"  # where pickle finds it
    return with_argument_names


def evaluate(
    scores: Data | JudgeFunction | Sequence[Data | JudgeFunction],
    benchmark: Benchmarks = None,
    *,
    name: str | None = None,
    realization: str | None = None,
    lower_is_better: bool = False,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    system: str | None = None,
    model_id: str | None = None,
    by: str | None = None,
) -> Report | SuiteReport:
    """Measures judges against people on one benchmark, or one judge on several.

    Args:
        scores: A DataFrame, a file, folder or zip, a function of (instruction, response), or a list of those.
        benchmark: A built-in benchmark's name or a benchmark folder, a list of those, or "suite". By default each
            table goes to the built-in benchmark that it fits, and a function to Arena-Hard.
        name: The name for a table's only judge, or for the function.
        realization: How the judge was asked, such as "likert". Its scores must be in that realization's range.
        lower_is_better: Whether a lower score means a better response.
        columns: The header of each column that is not recognised, as in {"score": "points"}.
        encoding: The encoding of text files. By default it is detected.
        system: The name of a system that a file leaves unnamed: its only one, or its baseline.
        model_id: The one model behind files on several benchmarks, if they call it by different names.
        by: A column of the benchmark, such as "system". The figures are then also given for each of its values.

    Returns:
        A Report, with the best judge first. For scores on several benchmarks, a SuiteReport.

    Raises:
        InputError: With every problem that the input has.
    """
    judges, notes = read_judges(
        scores,
        benchmark,
        name=name,
        realization=realization,
        lower_is_better=lower_is_better,
        columns=columns,
        encoding=encoding,
        system=system,
        model_id=model_id,
    )
    check_by(list(judges), by)
    measured = {each: tuple(measure_all(each, found, diagnose=False)) for each, found in judges.items()}
    own_notes = tuple(notes) if len(measured) == 1 else ()
    reports = {
        each.name: Report(
            each.name,
            each.signature(),
            each,
            tuple(judges[each]),
            results,
            own_notes,
            tuple(breakdowns_by(each, judges[each], results, by)),
        )
        for each, results in measured.items()
    }
    return next(iter(reports.values())) if len(reports) == 1 else SuiteReport(reports, tuple(notes), measured)


def check_by(benchmarks: Sequence[Benchmark], column: str | None) -> None:
    if column is not None and len(benchmarks) > 1:
        raise InputError(f"{option('by')} is for one benchmark, and these scores are for several. Give those of one.")


def read_judges(
    scores: Data | JudgeFunction | Sequence[Data | JudgeFunction],
    benchmark: Benchmarks = None,
    *,
    columns: Mapping[str, str] | None = None,
    model_id: str | None = None,
    **reading: Any,
) -> ReadInput:
    """What `evaluate` measures. `reading` holds its other arguments."""
    settings, given = EvaluatorSettings.load(), _listed(scores)
    options = ReadOptions(vocabulary=Vocabulary(columns), by_prompt=True, **reading)
    named = open_named(benchmark, settings)
    if tables := [table_source(each) for each in given if not callable(each)]:
        known = functools.partial(open_public_benchmarks, settings)
        judges, notes = read_input(tables, options, settings, known, named, has_model_id=bool(model_id))
    else:
        judges, notes = {each: [] for each in named or open_named(DEFAULT_BENCHMARK, settings)}, []
    if len(judges) > 1 and len(given) > 1 and len(tables) < len(given):
        raise InputError("Several benchmarks take one judge. Give each function on its own.")
    for chosen, found in judges.items():
        if model_id and len(found) > 1:
            raise InputError(f"A model id cannot serve {len(found)} judges. Leave out {option('model_id')}.")
        found += [_scores_of(each, chosen, options) for each in given if callable(each)]
        if model_id:
            found[:] = [each.described(model=model_id) for each in found]
        apart = told_apart([each.judge for each in found])
        found[:] = [replace(each, judge=judge) for each, judge in zip(found, apart, strict=True)]
    return ReadInput(judges, notes)


def rank_systems(
    scores: Data | Sequence[Data],
    human: Data | Sequence[Data] | None = None,
    baseline: str | None = None,
    margin: float | None = None,
    *,
    minimum: float | None = None,
    judge: str | None = None,
    lower_is_better: bool = False,
    columns: Mapping[str, str] | None = None,
    human_columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    scale: str | None = None,
    criterion: str | None = None,
    system: str | None = None,
) -> SystemRanking:
    """Ranks your own systems by one judge's scores, or scores one alone.

    Args:
        scores: A DataFrame or a score file's path, or a list of those.
        human: People's scores of a random sample of the responses, to correct the judge. A list has one per annotator.
        baseline: A system that each of the others is compared with.
        margin: How far below the baseline a system may be and still pass.
        minimum: The score that every system but the baseline must be shown to reach.
        judge: Which judge to use, if the scores are from several.
        lower_is_better: Whether a lower score from the judge means a better response.
        columns: The header of each column of `scores` that is not recognised, as in {"score": "points"}.
        human_columns: The same for `human`.
        encoding: The encoding of text files. By default it is detected.
        scale: The range of people's scores, such as "1-5". A score outside it is refused.
            In a gate without `human`, the range of a judge that names no realization.
        criterion: What was rated. It also chooses among the rows of a criterion column.
        system: The name of a system that a table leaves unnamed: its only one, or its baseline.

    Returns:
        A SystemRanking, with the best system first.

    Raises:
        InputError: With every problem that the input has.
    """
    judged, labels = read_for_ranking(
        scores,
        human,
        judge=judge,
        lower_is_better=lower_is_better,
        columns=columns,
        human_columns=human_columns,
        encoding=encoding,
        scale=scale,
        criterion=criterion,
        system=system,
    )
    stated = Scale.parse(scale) if scale else None
    return rank(
        judged, labels, baseline=baseline, margin=margin, minimum=minimum, stated_scale=stated, criterion=criterion
    )


def read_for_ranking(
    scores: Data | Sequence[Data],
    human: Data | Sequence[Data] | None,
    *,
    judge: str | None,
    columns: Mapping[str, str] | None,
    human_columns: Mapping[str, str] | None,
    scale: str | None,
    **reading: Any,
) -> tuple[JudgedResponses, HumanScores | None]:
    """What `rank_systems` ranks, and a label sheet is drawn from. `reading` holds its other arguments."""
    settings, label_scale = EvaluatorSettings.load(), Scale.parse(scale) if scale else None
    options = ReadOptions(vocabulary=Vocabulary(columns), **reading)
    judged = read_judged([table_source(each) for each in _listed(scores)], settings, options, judge)
    if human is None:
        return judged, None
    people = Vocabulary(human_columns).for_people()
    options = ReadOptions(criterion=options.criterion, encoding=options.encoding, vocabulary=people)
    return judged, read_labels([table_source(each) for each in _listed(human)], judged, settings, options, label_scale)


def create_benchmark(
    folder: str | Path,
    gold: Data | None = None,
    *,
    scores: Data | Sequence[Data] | None = None,
    responses: Data | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    criterion: str | None = None,
    system: str | None = None,
    base: str | Path | None = None,
    hard_english: bool = False,
    name: str | None = None,
    title: str | None = None,
    anchor: str | None = None,
    task: str | None = None,
    language: str | None = None,
    licence: str | None = None,
    citation: str | None = None,
    share_texts: bool = False,
) -> list[str]:
    """Writes a benchmark folder from your own data, for `evaluate` or for a board.

    Args:
        folder: Where to write it.
        gold: People's ratings, ranks, battles or labels. Given alone, it is one table of responses and their labels,
            or of preferences between two responses, which makes a pairs benchmark.
            By default, the labels in `responses`.
        scores: Score files or DataFrames, from which to take the instruction ids and the systems.
        responses: A table of instructions and responses, in place of `scores`. Judges can then be run on it.
        columns: The header of each column that is not recognised, as in {"score": "approved"}.
        encoding: The encoding of text files. By default it is detected.
        criterion: What people rated, and a judge's prompt will ask for. It also chooses within a criterion column.
        system: The name of a table's only system.
        base: A benchmark whose instructions and systems are kept, in place of `scores` or `responses`.
        hard_english: Whether to count only the Hard English battles of Arena's log.
        name: The benchmark's name. By default, the folder's.
        title: Its name on the site.
        anchor: The system that anchor judges compare with. By default, the middle one.
        task: What the systems were asked to do, for the site.
        language: The language of the texts, for the site.
        licence: The licence of the texts and labels.
        citation: Whom to credit for them.
        share_texts: Whether anyone who can reach a board with it may download its texts.

    Returns:
        Notes on what was read and what was left out.

    Raises:
        InputError: With every problem that the input has.
    """
    if gold is None and (gold := responses) is None:
        raise InputError(f"Give people's labels: as {option('gold')}, or in a label column of {option('responses')}.")
    about = {"criterion": criterion, "task": task, "language": language, "licence": licence, "citation": citation}
    described = validated(About, about | {"share_texts": share_texts})
    gold_source, settings = table_source(gold), EvaluatorSettings.load()
    is_alone = scores is None and base is None and (responses is None or responses is gold)
    if is_alone and holds_preferences(gold_source, settings, columns, encoding):
        for unused, value in {"anchor": anchor, "system": system, "hard_english": hard_english}.items():
            if value:
                raise InputError(f"Preferences make a pairs benchmark, which has no use for {option(unused)}. Drop it.")
        with naming([gold_source], "gold"):
            preferences = read_preferences(gold_source, settings, columns, encoding, criterion)
        return create_pairs(Path(folder), preferences, described, name, title)
    return create(
        Path(folder),
        gold_source,
        settings,
        Vocabulary(columns),
        scores=None if scores is None else [table_source(each) for each in _listed(scores)],
        responses=None if responses is None else gold_source if responses is gold else table_source(responses),
        base=None if base is None else str(base),
        name=name,
        title=title,
        anchor=anchor,
        hard_english=hard_english,
        encoding=encoding,
        about=described,
        system=system,
    )


def open_named(benchmark: Benchmarks, settings: EvaluatorSettings) -> list[Benchmark]:
    given = [benchmark] if isinstance(benchmark, str | os.PathLike) else benchmark or []
    is_own = Path("suite", MANIFEST).exists()
    names = [name for each in given for name in (SUITE if each == "suite" and not is_own else [each])]
    return [open_benchmark(name, settings) for name in dict.fromkeys(names)]


def _scores_of(function: JudgeFunction, benchmark: Benchmark, options: ReadOptions) -> Scores:
    if options.lower_is_better or options.realization:
        raise InputError("lower_is_better and realization describe tables. Have the function return higher for better.")
    return score_with(benchmark, function, options.name)


def _listed(given: object) -> list[Any]:
    if isinstance(given, list | tuple) and not given:
        raise InputError("The list is empty. Give a DataFrame or a file's path.")
    return list(given) if isinstance(given, list | tuple) else [given]


def table_source(data: Data) -> TableSource:
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise InputError(f"Cannot read a {type(data).__name__}. Give a DataFrame or a file's path.")
    return data if isinstance(data, pd.DataFrame) else Path(data)
