"""`select`: tries every model with every template on one part of the labels, and measures the best on the rest."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from evaluator.analysis.breakdown import Breakdown, break_down, split_by
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.texts import short_hash
from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.core.options import option
from evaluator.core.outputs import Output, ReportFile, check_path
from evaluator.core.results import Estimate, Result
from evaluator.core.scores import Scores, Usage
from evaluator.core.settings import EvaluatorSettings
from evaluator.core.tables import table_bytes
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.prices import Rates
from evaluator.judges.progress import Trial, Watcher
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import ModelRun, open_run
from evaluator.judges.running.run_file import given_prices_in, usage_of
from evaluator.options import JudgeOptions
from evaluator.runs import check_url, printing
from evaluator.selection import choice
from evaluator.selection.candidates import (
    Entrant,
    PartWorkload,
    Template,
    cost_per_thousand,
    entrants,
    on_part,
    request_key,
)
from evaluator.selection.mistakes import mistakes_table
from evaluator.selection.parts import PairsPart, split_benchmark
from evaluator.selection.result import JUDGE_FILE, MISTAKES_FILE, REPORT_FILE, Candidate, Selection
from evaluator.selection.tried import count_tried
from evaluator.sources.catalog import open_benchmark

CALLS_FOLDER = "calls"
NOT_SETTINGS = ("model", "template", "instructions")
FINALISTS = 2


def select(
    out: str | os.PathLike[str],
    benchmark: str | Path,
    *,
    model: str | Sequence[str],
    template: Template | Sequence[Template] | None = None,
    by: str | None = None,
    api_key: str | None = None,
    encoding: str | None = None,
    keep_calls: bool = False,
    watcher: Watcher | None = None,
    **settings: Any,
) -> Selection:
    """Chooses the best model and prompt on 60% of your labels, and measures it on the rest. Repeat the call to resume.

    Args:
        out: The folder for judge.yaml, mistakes.csv and report.html. It keeps every reply, so none is paid for twice.
        benchmark: A benchmark folder, of labels or of preferences.
        model: The server's names for the models to try.
        template: The prompts to try with each model, each a text or a Path to it. Default: our own prompt.
        by: A column of the benchmark, to break the winner's figures down by.
        api_key: The endpoint's key. Default: the variable JUDGEBOARD_API_KEY.
        encoding: The encoding of the template files. By default it is detected.
        keep_calls: Whether to keep the stored replies although the URL, or the model that answers, has changed.
        watcher: For the command line. Without it, the forecast, progress and notes go to standard error.
        **settings: What the candidates share, under the names of `judgeboard run`'s flags: `base_url`, `realization`,
            `budget` and so on.

    Returns:
        A Selection.

    Raises:
        InputError: For bad input, for too few labels, or if every candidate fails.
        RunStoppedError: If it paused, as when its budget is spent. Every reply is kept.
    """
    watcher = watcher or printing()
    watcher = replace(watcher, on_note=functools.cache(watcher.on_note))  # each note once, not once a candidate
    models = [model] if isinstance(model, str) else list(model)
    templates = [template] if isinstance(template, str | os.PathLike) else list(template or ())
    settings = {name: value for name, value in settings.items() if value is not None}
    _check_settings(settings, models)
    opened = open_benchmark(benchmark, EvaluatorSettings.load())
    field = entrants(opened, models, templates, settings, encoding, watcher.on_note)
    opened.download()
    contest = _Contest(opened, field, Path(out), by, watcher)
    _check_folder(contest.out, [Path(each) for each in templates if isinstance(each, os.PathLike)])
    if len(set(models)) > 1 and {"input_price", "output_price"} & settings.keys():
        watcher.on_note("The prices that you gave hold for every model here, so their costs differ only by tokens.")
    key = os.environ.get("JUDGEBOARD_API_KEY", "") if api_key is None else api_key
    try:
        with ExitStack() as stack:
            contest.open(stack, key, keep_calls=keep_calls)
            return contest.decide()
    except RunStoppedError as stop:
        if stop.failed:
            raise InputError(str(stop)) from None
        raise


def _check_settings(settings: dict[str, Any], models: list[str]) -> None:
    known = [name for name in JudgeOptions.model_fields if name not in NOT_SETTINGS]
    if unknown := sorted(settings.keys() - known):
        raise InputError(f"There is no setting {unknown[0]}. The settings are {', '.join(known)}.")
    given = {"model": models, **settings}
    if missing := [option(name) for name in ("base_url", "realization", "model") if not given.get(name)]:
        raise InputError(f"Say which judges to try: give {' and '.join(missing)}.")


def _check_folder(out: Path, inputs: list[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give {option('out')} a folder.")
    for name in (JUDGE_FILE, MISTAKES_FILE, REPORT_FILE):
        check_path(out / name, [Path(name).suffix], inputs)
    (out / CALLS_FOLDER).mkdir(exist_ok=True)


class _Contest:
    """Its runs, scores and errors are keyed by the candidate's name."""

    def __init__(self, benchmark: Benchmark, field: list[Entrant], out: Path, by: str | None, watcher: Watcher) -> None:
        self.benchmark, self.out, self._by, self._watcher = benchmark, out, by, watcher
        self._field = {each.name: each for each in field}
        self._choosing, self._held_out = split_benchmark(benchmark, field[0].config.realization)
        if by is not None:
            split_by(benchmark, by)
        self._runs: dict[str, ModelRun] = {}
        self._held_out_runs: dict[str, ModelRun] = {}
        self._errors: dict[str, RunStoppedError] = {}
        self._has_forecast = False

    def open(self, stack: ExitStack, key: str, *, keep_calls: bool) -> None:
        workload = PartWorkload(self.benchmark, parts=(self._choosing, self._held_out))
        configs = {each.config.model: each.config for each in self._field.values()}
        prices = {model: self._earlier_prices(config) for model, config in configs.items()}
        for name, each in self._field.items():
            path = self.out / CALLS_FOLDER / f"{each.id}.run.sqlite"
            opening = open_run(workload, each.config, path, self._watcher, key=key, keep_calls=keep_calls)
            run = replace(stack.enter_context(opening), name=name)
            check_url(run, keep_calls=keep_calls)
            ledger = run.store.ledger
            ledger.replace_prices(ledger.given_prices.over(prices[each.config.model]))
            self._runs[name] = on_part(run, self._choosing)
            # It never pauses over its replies, since that message would quote one.
            self._held_out_runs[name] = replace(on_part(run, self._held_out), max_lost_share=None)

    def _earlier_prices(self, config: JudgeConfig) -> Rates:
        """A price is a model's, so a new prompt takes the latest that the folder has for it."""
        files = sorted((self.out / CALLS_FOLDER).glob("*.run.sqlite"), key=os.path.getmtime, reverse=True)
        url = short_hash((config.base_url or "").encode())
        found = (given_prices_in(path, config.model, url) for path in files)
        return next((prices for prices in found if prices != Rates()), Rates())

    def decide(self) -> Selection:
        metric, runs = self._choosing.metric, self._runs
        files = set((self.out / CALLS_FOLDER).glob("*.run.sqlite")) - {run.store.path for run in runs.values()}
        elsewhere = [usage_of(path) for path in files]
        watcher = replace(self._watcher, on_trial=self._show_forecast)
        driver = Driver(
            list(runs.values()),
            watcher,
            spent_elsewhere=elsewhere,
            on_failure=self._drop,
            with_later_calls=self._with_held_out_calls,
        )
        driver.finish()
        # By id, so that neither the order of the flags nor a file's name settles a tie.
        names = sorted(runs.keys() - self._errors.keys(), key=lambda name: self._field[name].id)
        if not names:
            failed = all(stop.failed for stop in self._errors.values())
            reasons = " ".join(dict.fromkeys(map(str, self._errors.values())))
            raise RunStoppedError(f"Every candidate failed. {reasons}", failed=failed)
        scores = {name: runs[name].scores() for name in names}
        responses = self._choosing.size * (2 if isinstance(self._choosing, PairsPart) else 1)
        costs = {name: cost_per_thousand(runs[name], responses) for name in names}
        order = choice.best_first([self._choosing.value(scores[name]) for name in names], list(costs.values()))
        names = [names[at] for at in order]
        ranked = [self._choosing.measure(scores[name]).model_copy(update={"id": name}) for name in names]
        at = choice.cheapest(ranked, [costs[name] for name in names], metric)
        winner, cheapest = names[0], None if at is None else names[at]
        explained = runs[winner].scores(with_reasons=True)  # before the next driver forgets the calls that failed

        finalists = [self._held_out_runs[name] for name in dict.fromkeys([winner, cheapest or winner])]

        def on_failure(run: ModelRun, stop: RunStoppedError) -> None:
            if run.name == winner:
                raise RunStoppedError(str(stop), fault=stop.fault, on=winner)
            self._drop(run, stop)

        Driver(finalists, watcher, budget=driver.budget, on_failure=on_failure).finish()
        measured = {run.name: self._held_out.measure(run.scores()) for run in finalists if run.name not in self._errors}
        tried = self._count_tried(list(measured))
        mistakes = mistakes_table(self.benchmark, self._choosing, explained)
        held_out = _figure(measured[winner], metric)
        selection = Selection(
            benchmark=self.benchmark.title,
            out=self.out,
            metric=metric,
            winner=winner,
            held_out=held_out,
            verdict=choice.verdict(metric, held_out, _figure(ranked[0], metric)),
            bar=choice.bar(metric),
            cheapest=cheapest,
            candidates=self._candidates(ranked, scores, costs, measured),
            labels={"choosing": self._choosing.size, "held_out": self._held_out.size},
            judges_tried=tried,
            rater_agreement=self.benchmark.manifest.rater_agreement,
            mistakes=len(mistakes),
            breakdown=self._breakdown(explained, winner),
            new_calls=sum(len(run.store.added) for run in runs.values()),
            usage=Usage.total([*elsewhere, *(run.store.usage() for run in runs.values())]),
            measured=measured[winner],
        )
        self._write(selection, table_bytes(mistakes, Path(MISTAKES_FILE), "utf-8-sig"))
        return selection

    def _drop(self, run: ModelRun, stop: RunStoppedError) -> None:
        self._errors[run.name] = stop
        self._watcher.on_note(f"{run.name} failed: {stop}")

    def _show_forecast(self, trial: Trial) -> None:
        """Once, and without the replies, which may speak of held-out texts."""
        if not self._has_forecast:
            self._has_forecast = True
            self._watcher.on_trial(replace(trial, samples=(), hidden_samples=trial.hidden_samples + len(trial.samples)))

    def _with_held_out_calls(self, forecast: Trial) -> Trial:
        """The finalists are not known yet, so it takes the dearest two, at the mean of their calls so far."""
        later = []
        for name, run in self._held_out_runs.items():
            usage, calls = run.store.usage(), len(run.pending())
            if name not in self._errors and usage.calls:
                cost = None if usage.cost is None else usage.cost * calls / usage.calls
                seconds = calls * (usage.latency or 0) / run.config.concurrency
                later.append((cost or 0, round(usage.tokens * calls / usage.calls), calls, seconds))
        # Without a price, no candidate is the cheapest.
        finalists = 1 if forecast.cost is None and not any(cost for cost, *_ in later) else FINALISTS
        for cost, tokens, calls, seconds in sorted(later)[-finalists:]:
            forecast = replace(
                forecast,
                calls=forecast.calls + calls,
                tokens=forecast.tokens + tokens,
                seconds=forecast.seconds + seconds,
                cost=None if forecast.cost is None else forecast.cost + cost,
                unpriced_tokens=forecast.unpriced_tokens + (tokens if forecast.unpriced_tokens and not cost else 0),
            )
        return forecast

    def _breakdown(self, scores: Scores, name: str) -> Breakdown | None:
        """On the choosing part, since it points at mistakes."""
        if self._by is None:
            return None
        is_chosen = np.isin(np.arange(self.benchmark.item_count), self._choosing.rows)
        found = break_down(self.benchmark, scores, self._by, is_chosen)
        return found.model_copy(update={"judge": f"{name} on the choosing part"})

    def _count_tried(self, names: list[str]) -> int:
        benchmark = self.benchmark
        calls = benchmark.calls("numeric", [benchmark.items[row] for row in self._held_out.rows.tolist()])
        shown = ({name: call.fields[name] for name in ("instruction", "response")} for call in calls)
        texts = {request_key(fields) for fields in shown}
        count, is_kept = count_tried(benchmark, [self._field[name].id for name in names], texts)
        if not is_kept:
            self._watcher.on_note(
                f"{benchmark.folder} cannot be written to, so the count of {counted(count, 'judge')} tried on its "
                "held-out labels covers only what this machine has seen."
            )
        return count

    def _candidates(
        self, ranked: list[Result], scores: dict[str, Scores], costs: dict[str, float | None], held: dict[str, Result]
    ) -> list[Candidate]:
        metric = self._choosing.metric
        behind, results = choice.clearly_behind(ranked, metric), {each.id: each for each in ranked}

        def candidate(name: str) -> Candidate:
            entrant, stop = self._field[name], self._errors.get(name)
            found = Candidate(name, entrant.config.model, entrant.template, error=str(stop) if stop else None)
            if name not in results:
                return found
            return replace(
                found,
                figure=_figure(results[name], metric),
                held_out=_figure(held[name], metric) if name in held else None,
                cost_per_thousand=costs[name],
                unscored=int(self._choosing.unscored(scores[name]).sum()),
                clearly_behind=name in behind,
            )

        return [candidate(name) for name in dict.fromkeys([*results, *self._field])]

    def _write(self, selection: Selection, mistakes: bytes) -> None:
        judge = JudgeFile.of(selection.measured.judge, self.benchmark.manifest.criterion, self.benchmark.fields)
        assert judge, "the prompt of a finished run is known"
        note = self._watcher.on_note
        files = (JUDGE_FILE, "judge file", judge.to_yaml().encode()), (MISTAKES_FILE, "list of mistakes", mistakes)
        for name, kind, content in files:
            _set_aside_if_edited(output := Output(self.out / name, kind), content, note)
            output.write(content)
        _set_aside_if_edited(report := ReportFile(self.out / REPORT_FILE), None, note)
        pages = import_module(entry_points(group="judgeboard.reports")["html"].module)
        report.write_page(pages.selection_report(selection))


def _figure(result: Result, metric: str) -> Estimate:
    figure = result.figures[metric]
    assert figure, "a part on which the figure cannot exist was refused"
    return figure


def _set_aside_if_edited(output: Output, replacement: bytes | None, on_note: Callable[[str], None]) -> None:
    try:
        output.check(replacement)
    except InputError:
        copies = (output.path.with_stem(f"{output.path.stem}.edited-{number}") for number in itertools.count(1))
        copy = output.path.rename(next(path for path in copies if not os.path.lexists(path)))
        on_note(f"{output.path} had been changed, and is kept as {copy}.")
