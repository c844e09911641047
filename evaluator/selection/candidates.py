"""Each model with each template, and the run file that holds its replies."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evaluator.benchmarks.benchmark import Answers, Benchmark, Call, Said
from evaluator.benchmarks.texts import short_hash
from evaluator.core.errors import InputError, validated
from evaluator.core.names import clean
from evaluator.core.options import option
from evaluator.core.scores import Judge, Reasons, Scores
from evaluator.judges.config import JudgeConfig
from evaluator.judges.replies.prompting import Placeholders
from evaluator.judges.running.run import ModelRun, check_runnable
from evaluator.judges.running.sharing import SharedCalls
from evaluator.judges.workload import BenchmarkWorkload, first_calls
from evaluator.ranking.data import RankingData
from evaluator.reading.files import read_text
from evaluator.selection.parts import Part

Template = str | os.PathLike[str]  # a prompt's text, or a Path to it
_FITS_ALL = "{instruction} {response} {response_a} {response_b}"  # to check the other settings by themselves


class Entrant(NamedTuple):
    """A candidate that has yet to run. Its `id` follows from what it sends, and not from its template's name."""

    id: str
    name: str
    template: str | None
    config: JudgeConfig


def entrants(
    benchmark: Benchmark,
    models: Sequence[str],
    templates: Sequence[Template],
    settings: Mapping[str, Any],
    encoding: str | None,
    on_note: Callable[[str], None],
) -> list[Entrant]:
    """Refuses any that cannot run, before a call is paid for."""
    named: Mapping[str | None, str | None] = _read_templates(templates, encoding, on_note) or {None: None}
    workload, found = BenchmarkWorkload(benchmark), []
    for model in dict.fromkeys(models):
        workload.check(validated(JudgeConfig, {**settings, "model": model, "template": _FITS_ALL}, option).realization)
        for name, text in named.items():
            try:
                config = validated(JudgeConfig, {**settings, "model": model, "template": text}, option)
                check_runnable(benchmark, config)
            except InputError as error:
                raise InputError(*(f"{name}: {problem}" if name else problem for problem in error.problems)) from None
            filled = Placeholders.of(workload, config, workload.fields)
            asked = [config.identity(), filled.prompt and filled.prompt.version, filled.shown, workload.criterion]
            label = f"{config.model} ({name})" if name else config.model
            found.append(Entrant(short_hash(json.dumps(asked, sort_keys=True).encode()), label, name, config))
    return found


def _read_templates(
    templates: Sequence[Template], encoding: str | None, on_note: Callable[[str], None]
) -> dict[str | None, str | None]:
    """Their texts, each under its file's name, or under its path where two files share a name."""
    paths: dict[str, Path] = {}
    for template in templates:
        if isinstance(template, str):
            text, path = template, Path(f"prompt-{short_hash(template.encode())[:6]}")
        else:
            notes: list[str] = []
            text, path = read_text(Path(template), encoding, notes), Path(template)
            for note in notes:
                on_note(f"{path}: {note}")
        if not text.strip():
            raise InputError(f"{path} is empty. Write the prompt in it, or leave it out.")
        if paths.setdefault(text, path) != path:
            on_note(f"{path} holds the same prompt as {paths[text]}, so it is tried once.")
    uses = Counter(path.name for path in paths.values())
    return {clean(path.name if uses[path.name] == 1 else path.as_posix()): text for text, path in paths.items()}


def request_key(fields: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(dict(fields), sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class PartWorkload(BenchmarkWorkload):
    """The labelled responses of some parts. A reply is stored under its texts, so it outlives any change of rows."""

    parts: tuple[Part, ...] = ()

    def identity(self, realization: str) -> dict[str, str | None]:
        return {"benchmark": "any"}

    def calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        return (Call(request_key(call.fields), "", call.fields) for call in self._calls(realization, items))

    def assemble(self, judge: Judge, answers: Answers) -> Scores:
        keys = self._keys(judge.realization or "")
        return super().assemble(judge, {cell: answers[key] for cell, key in keys.items() if key in answers})

    def reasons(self, realization: str, said: Said) -> Reasons:
        keys = self._keys(realization)
        return super().reasons(realization, {cell: said[key] for cell, key in keys.items() if key in said})

    def _keys(self, realization: str) -> dict[tuple[str, str], tuple[str, str]]:
        return {call.cell: (request_key(call.fields), "") for call in self._calls(realization, self.benchmark.items)}

    def _calls(self, realization: str, items: Sequence[str]) -> Iterator[Call]:
        benchmark = self.benchmark
        own = {benchmark.items[row] for part in self.parts for row in part.rows.tolist()}
        calls = super().calls(realization, [item for item in items if item in own])
        if not isinstance(benchmark, RankingData):
            return calls
        labelled = {
            (benchmark.stored_ids[part.rows[at]], benchmark.gold.systems[column])
            for part in self.parts
            for at, column in np.argwhere(~np.isnan(part.labels)).tolist()
        }
        if realization == "anchor":  # a slot is the system and its place
            return (call for call in calls if (call.item, call.slot.rpartition("|")[0]) in labelled)
        return (call for call in calls if call.cell in labelled)


def on_part(run: ModelRun, part: Part) -> ModelRun:
    """The same run, with only this part's calls."""
    assert isinstance(run.workload, PartWorkload)
    workload = replace(run.workload, parts=(part,))
    shared = SharedCalls(first_calls(workload, run.config.realization, None))
    return replace(run, workload=workload, shared=shared, calls=shared.distinct(run.store.answers()))


def cost_per_thousand(run: ModelRun, responses: int) -> float | None:
    """Dollars for a thousand responses, from this run's own calls. The file may hold others, which must not move it."""
    ledger = run.store.ledger
    usage, (input_price, output_price) = ledger.usage(), ledger.given_prices
    if usage.cost is None:
        return None
    rate_in = (ledger.usage(input_price, 0).cost or 0) / max(usage.prompt_tokens, 1)
    rate_out = (ledger.usage(0, output_price).cost or 0) / max(usage.completion_tokens, 1)
    costs = {
        (item, slot): (tokens_in or 0) * rate_in + (tokens_out or 0) * rate_out
        for item, slot, _, _, tokens_in, tokens_out, *_ in run.store.contents().cells
    }
    total = sum(costs.get(call.cell, 0) for call in first_calls(run.workload, run.config.realization, None))
    return float(f"{1000 * total / responses:.6g}")
