"""`run`: a judge scores benchmarks or a table of responses, and each gets its score file."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from evaluator.api import Benchmarks, Data, table_source
from evaluator.benchmarks.folder import About
from evaluator.benchmarks.texts import KNOWN_FIELDS, short_hash
from evaluator.core.errors import InputError, validated
from evaluator.core.field_types import Count
from evaluator.core.names import clean, counted
from evaluator.core.options import option, with_arguments
from evaluator.core.outputs import check_path
from evaluator.core.scores import Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.jobs import Job, ScoreFile, benchmark_jobs, check_jobs
from evaluator.judges.config import BatchConfig, JudgeConfig, LocalConfig
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.functions.judge import FunctionConfig, FunctionRun
from evaluator.judges.functions.loader import FunctionFile
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.progress import Trial, Watcher, at_each_tenth
from evaluator.judges.replies.prompting import Placeholders, prompt_of
from evaluator.judges.running.batch import DEFAULT_MAX_TOKENS, Batches
from evaluator.judges.running.batch_rounds import next_step, read_batches, write_batches
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import ModelRun, open_run
from evaluator.judges.running.run_file import JUDGED_ON
from evaluator.judges.workload import workload_of
from evaluator.options import LocalOptions
from evaluator.ranking.responses import Responses, read_responses
from evaluator.reading.columns import Vocabulary
from evaluator.reading.files import read_text
from evaluator.rechecking.recheck import Recheck
from evaluator.rechecking.stored import recheck_stored

T = TypeVar("T")

FUNCTION_SETTINGS = ("model", "realization", "instructions", "concurrency")
MODEL_SETTINGS = tuple(name for name in LocalOptions.model_fields if name not in FUNCTION_SETTINGS)
BATCH_OPTIONS = ("batch_out", "batch_in", "batch_tokens")


@dataclass(frozen=True)
class RunResult:
    """What a run wrote.

    Attributes:
        forecast: After `trial=True`, the `calls`, `tokens`, `seconds` and `cost` still to come, unless none is.
        batch_files: The files of requests to send to a batch service.
        calls_left: With batch files, the calls that have no result yet. Until it is 0, there are no score files.
        none_scored: With batch files, whether results have come and none gave a score. Then there are none either.
        recheck: After `recheck=True`, whether the judge has `changed`, the `reasons` and the evidence.
    """

    written: Sequence[ScoreFile] = field(default=(), repr=False)
    forecast: Trial | None = None
    batch_files: Sequence[Path] = ()
    calls_left: int = 0
    none_scored: bool = False
    recheck: Recheck | None = None

    @property
    def files(self) -> list[Path]:
        """The score files, for `evaluate` or `rank_systems`."""
        return [each.path for each in self.written]

    @property
    def judge_files(self) -> list[Path]:
        """The judge files beside them, for `Judge.load` or `judge`. A function has none."""
        return [each.judge_file for each in self.written if each.judge_file]

    @property
    def new_calls(self) -> int:
        """The calls behind the score files that were answered just now."""
        return sum(each.new_calls for each in self.written)

    @property
    def reused_calls(self) -> int:
        """The calls behind the score files whose replies were already stored."""
        return sum(each.reused_calls for each in self.written)

    @property
    def usage(self) -> Usage:
        """The `calls`, `tokens` and `cost` behind the score files, with those of earlier attempts."""
        return Usage.total(each.usage for each in self.written)


def run(
    out: str | os.PathLike[str],
    benchmark: Benchmarks = None,
    *,
    responses: Data | None = None,
    judge: str | os.PathLike[str] | None = None,
    function: str | None = None,
    api_key: str | None = None,
    columns: Mapping[str, str] | None = None,
    criterion: str | None = None,
    anchor: str | None = None,
    encoding: str | None = None,
    trial: bool = False,
    ask_again: bool = False,
    keep_calls: bool = False,
    recheck: bool = False,
    reasons: bool = False,
    batch_out: str | os.PathLike[str] | None = None,
    batch_in: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    batch_tokens: int | str | None = None,
    watcher: Watcher | None = None,
    **settings: Any,
) -> RunResult:
    """Has a judge score benchmarks or your own responses, and writes the score files. Repeat the call to resume.

    Args:
        out: The score file, or for several benchmarks a folder. The replies and the judge file go beside each.
        benchmark: A built-in benchmark's name or a benchmark folder, a list of those, or "suite". Default: Arena-Hard.
        responses: A DataFrame or file of your own responses, to judge in place of a benchmark.
        judge: A judge file, which has the model, the prompt and the settings. Other arguments override it.
        function: "FILE.py:NAME", to judge with that function in place of a model.
        api_key: The endpoint's key. Default: the variable JUDGEBOARD_API_KEY.
        columns: The header of each column of `responses` that is not recognised, as in {"response": "answer"}.
        criterion: What to rate `responses` on, or a criterion in place of the one in `judge`.
        anchor: The system of `responses` that the anchor realization compares the others with.
        encoding: The encoding of text files. By default it is detected.
        trial: Whether to stop after a few calls and their forecast.
        ask_again: Whether to ask again for the stored replies that gave no verdict.
        keep_calls: Whether to keep the stored replies although the URL, or the model that answers, has changed.
        recheck: Whether to ask about 100 earlier prompts again, to see if the judge has changed. It writes nothing.
        reasons: Whether to add the judge's own words to the score file.
        batch_out: Where to write the calls still to do as an OpenAI Batch file, in place of making them.
        batch_in: The files of a batch's results or errors.
        batch_tokens: The most prompt tokens in one batch file.
        watcher: For the command line. Without it, the trial, progress and notes go to standard error.
        **settings: The judge, under the names of `judgeboard run`'s flags: `model`, `realization`, `base_url`,
            `budget` and so on. `template` is a prompt's text, or a Path to it.

    Returns:
        A RunResult.

    Raises:
        InputError: For bad input, or a judge that cannot work as it is set up.
        RunStoppedError: If the run paused, as when its budget is spent, or it needs one. Every reply is kept.
    """
    _refuse_unused(_given(locals() | settings))
    watcher = watcher or printing()
    held = _HeldNotes(watcher.on_note)
    watcher = replace(watcher, on_note=held.add)
    results = [Path(each) for each in ([batch_in] if isinstance(batch_in, str | os.PathLike) else batch_in or ())]
    requests = Path(batch_out) if batch_out else None
    settings = {name: value for name, value in settings.items() if value is not None}
    with ExitStack() as stack:
        stack.callback(held.release)
        inputs = [Path(each) for each in (responses, judge, *results) if isinstance(each, str | os.PathLike)]
        template_file = None
        if isinstance(template := settings.get("template"), os.PathLike):
            inputs.append(Path(template))
            template_file = clean(Path(template).name)
            settings["template"] = _read(read_text, Path(template), encoding, watcher)
        file = FunctionFile(function) if function else None
        saved = _read(JudgeFile.load, Path(judge), encoding, watcher) if judge else None
        criterion = validated(About, {"criterion": criterion}, option).criterion
        config = _config(settings, file, saved, criterion, is_batched=bool(requests or results))
        config.check_criterion(criterion)
        if judge and config.template and "template" not in settings:
            template_file = clean(Path(judge).name)
        if responses is None:
            jobs = benchmark_jobs(benchmark, Path(out), config, watcher)
        else:
            table = _read_responses(responses, watcher, columns, encoding, _criterion_sent(config) or criterion, anchor)
            jobs = [Job(table, Path(out), config.instructions, watcher)]
        jobs = [replace(job, template_file=template_file, inputs=inputs) for job in jobs]
        if saved and prompt_of(config, None, ()):
            _note_unshown(config, jobs, watcher)
        key = os.environ.get("JUDGEBOARD_API_KEY", "") if api_key is None else api_key
        if recheck:
            held.release()
            sources = {job.run_file: job.source for job in jobs}
            return RunResult(recheck=recheck_stored(sources, config, watcher, key=key, any_url=keep_calls))
        check_jobs(jobs, config, inputs, reasons=reasons)
        if requests:
            check_path(requests, [".jsonl"], [*inputs, *(job.out for job in jobs)])
        max_tokens = validated(_BatchLimits, {"batch_tokens": batch_tokens}, option).batch_tokens

        if file and isinstance(config, FunctionConfig):
            functions = [
                stack.enter_context(file.open_run(workload_of(job.source), config, job.run_file, watcher.on_note))
                for job in jobs
            ]
            return _drive(jobs, functions, watcher, held, trial=trial, reasons=False)
        runs = [
            stack.enter_context(
                open_run(
                    job.source,
                    config,
                    job.run_file,
                    job.keeping_earlier_scores(),
                    key=key,
                    ask_again=ask_again,
                    keep_calls=keep_calls,
                )
            )
            for job in jobs
        ]
        if not isinstance(config, BatchConfig):
            for each in runs:
                check_url(each, keep_calls=keep_calls)
            return _drive(jobs, runs, watcher, held, trial=trial, reasons=reasons)
        batches = Batches(runs)
        if results:
            read_batches(batches, results, encoding, watcher.on_note)
        written = write_batches(batches, requests, max_tokens, watcher.on_note) if requests else []
        left = batches.count_pending()
        none_scored = not batches.any_scored and bool(results or not left)
        if left or none_scored:
            watcher.on_note(next_step(batches, written, none_scored=none_scored))
            return RunResult(batch_files=written, calls_left=left, none_scored=none_scored)
        held.release(_nothing_new(jobs, runs))
        return RunResult([job.write(each, reasons=reasons) for job, each in zip(jobs, runs, strict=True)])


class _HeldNotes:
    """Holds notes back until it is known whether any call is new, since that comes first."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._held: list[str] | None = []

    def add(self, note: str) -> None:
        if self._held is None:
            self._say(note)
        else:
            self._held.append(note)

    def release(self, first: str | None = None) -> None:
        held, self._held = self._held or [], None
        for note in [first, *held] if first else held:
            self._say(note)


def _nothing_new(jobs: Sequence[Job], runs: Sequence[ModelRun | FunctionRun]) -> str | None:
    """What to say if every reply is an old one."""
    if any(each.store.added or each.pending() for each in runs):
        return None
    for job, each in zip(jobs, runs, strict=True):
        if not each.store.fact(JUDGED_ON) and job.out.exists():  # earlier releases stored no date
            each.store.record(JUDGED_ON, [date.fromtimestamp(job.out.stat().st_mtime).isoformat()])
    days = sorted({day for each in runs for day in each.store.fact(JUDGED_ON, [])})
    when = f"{days[0]} to {days[-1]}" if len(days) > 1 else days[0] if days else "an earlier run"
    reused = counted(sum(len(each.calls) for each in runs), "call")
    afresh = f"To judge afresh, choose another {option('out')}."
    return f"No new calls: these scores are from {when}, with {reused} reused. {afresh}"


def check_url(run: ModelRun, *, keep_calls: bool) -> None:
    """Another server may have another model under the same name. Only a hash of each URL is stored."""
    url, known = short_hash((run.config.base_url or "").encode()), run.store.fact("urls", [])
    if url in known:
        return
    if known and not keep_calls:
        run.store.ask_all_again(
            refusal=f"{run.store.path.name} holds replies from another base URL. If the same model has only moved, "
            f"add {option('keep_calls')}. To judge afresh, choose another {option('out')}."
        )
        known = []
    run.store.record("urls", [*known, url])


def printing() -> Watcher:
    def say(message: object) -> None:
        print(with_arguments(str(message)), file=sys.stderr)

    return Watcher(on_trial=say, on_progress=at_each_tenth(say), on_note=say)


def _read(read: Callable[[Path, str | None, list[str]], T], path: Path, encoding: str | None, watcher: Watcher) -> T:
    notes: list[str] = []
    content = read(path, encoding, notes)
    for note in notes:
        watcher.on_note(f"{path}: {note}")
    return content


def _given(arguments: Mapping[str, Any]) -> list[str]:
    """The options among the arguments that are not off or empty. A number counts even if it is 0."""
    return [
        "column" if name == "columns" else name
        for name, value in arguments.items()
        if (bool(value) if isinstance(value, bool | Sequence | Mapping) else value is not None)
    ]


def _refuse_unused(given: Sequence[str]) -> None:
    """Refuses an option that would be ignored."""

    def refuse(when: str, *names: str) -> None:
        if unused := [option(name) for name in given if name in names]:
            raise InputError(f"There is no use for {' or '.join(unused)} {when}. Leave that out.")

    if "recheck" in given:
        refuse(f"with {option('recheck')}", "function", "trial", "ask_again", *BATCH_OPTIONS)
    if "function" in given:
        only_for_models = (*MODEL_SETTINGS, *BATCH_OPTIONS, "api_key", "ask_again", "criterion", "anchor", "reasons")
        refuse(f"with {option('function')}", *only_for_models, "keep_calls", "judge")
    elif "batch_out" in given or "batch_in" in given:
        refuse(
            f"with batch files, which {option('instructions')} can limit", "trial", "budget", "token_budget", "truncate"
        )
    else:
        refuse(f"without {option('batch_out')}", *BATCH_OPTIONS)
    if "responses" not in given:
        refuse(f"without {option('responses')}", "column", "anchor")
        if "judge" not in given:
            refuse(f"without {option('responses')} or {option('judge')}", "criterion")
    elif "benchmark" in given:
        both = f"{option('responses')} and {option('benchmark')}"
        raise InputError(f"{both} each say what to judge. Give only one of them.")
    if "base_url" in given:
        refuse(f"with {option('base_url')}", "truncate")
    if {"function", "model", "judge"}.isdisjoint(given):
        model = f"{option('model')} with its {option('realization')}"
        raise InputError(f"Name the judge: a {model}, a {option('judge')} file, or a {option('function')}.")


def _config(
    settings: dict[str, Any],
    file: FunctionFile | None,
    saved: JudgeFile | None,
    criterion: str | None,
    *,
    is_batched: bool,
) -> JudgeConfig:
    if unknown := sorted(settings.keys() - LocalOptions.model_fields.keys()):
        raise InputError(f"There is no setting {unknown[0]}. The settings are {', '.join(LocalOptions.model_fields)}.")
    if file:
        return validated(FunctionConfig, settings | {"model": settings.get("model") or file.label}, option)
    if saved:
        return saved.config(batched=is_batched, criterion=criterion, **settings)
    kind = BatchConfig if is_batched else JudgeConfig if settings.get("base_url") else LocalConfig
    return validated(kind, settings, option)


def _note_unshown(config: JudgeConfig, jobs: Sequence[Job], watcher: Watcher) -> None:
    """A judge file may be someone else's, whose prompt the user has not read."""
    for job in jobs:
        workload = workload_of(job.source)
        shown = Placeholders.of(workload, config, workload.fields).shown
        if unshown := [name for name in KNOWN_FIELDS if name in workload.fields and name not in shown]:
            places = " and ".join(f"{{{name}}}" for name in unshown)
            watcher.on_note(
                f"The judge's prompt does not show the {' or the '.join(unshown)} of {workload.name}. "
                f"To show that, write {places} into its template."
            )


def _criterion_sent(config: JudgeConfig) -> str | None:
    """A judge file's criterion, if its prompt shows it."""
    prompt = prompt_of(config, None, ())
    return prompt.criterion if prompt else None


def _read_responses(
    data: Data,
    watcher: Watcher,
    columns: Mapping[str, str] | None,
    encoding: str | None,
    criterion: str | None,
    anchor: str | None,
) -> Responses:
    notes: list[str] = []
    responses = read_responses(
        table_source(data),
        EvaluatorSettings.load(),
        Vocabulary(columns),
        notes,
        encoding=encoding,
        criterion=criterion,
        anchor=anchor,
    )
    for note in notes:
        watcher.on_note(note)
    return responses


def _drive(
    jobs: list[Job],
    runs: Sequence[ModelRun | FunctionRun],
    watcher: Watcher,
    held: _HeldNotes,
    *,
    trial: bool,
    reasons: bool,
) -> RunResult:
    """Each score file is written as soon as its run ends."""
    driver = Driver(runs, watcher)
    held.release(_nothing_new(jobs, runs))
    written: list[ScoreFile] = []
    try:
        if trial:
            trials = [each for each in driver.trial() if each]
            return RunResult(forecast=Trial.total(trials) if trials else None)
        driver.finish(lambda finished: written.append(jobs[len(written)].write(finished, reasons=reasons)))
    except RunStoppedError as stop:
        if stop.failed:
            raise InputError(str(stop)) from None
        raise
    return RunResult(written)


class _BatchLimits(BaseModel):
    batch_tokens: Count = Field(default=DEFAULT_MAX_TOKENS, ge=1000)
