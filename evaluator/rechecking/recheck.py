"""Asks a sample of earlier prompts again, and compares the answers with the earlier scores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from evaluator.core.errors import InputError
from evaluator.core.names import counted, quoted
from evaluator.core.provenance import distinct_models, is_same_model
from evaluator.core.scores import Cause, Scores, Usage
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import NO_VERDICTS, RunStoppedError
from evaluator.judges.progress import CURES, Watcher, excerpt
from evaluator.judges.running.budget import Cap
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import ModelRun, open_run
from evaluator.judges.running.run_file import FINGERPRINTS, SERVED, RunFile
from evaluator.judges.running.served import ServedModels
from evaluator.judges.running.sharing import SharedCalls
from evaluator.judges.running.token_limit import RAISED
from evaluator.judges.workload import first_calls
from evaluator.rechecking.cases import UNANSWERED, Case, Source, cases_of, draw, labels, readings
from evaluator.stats.drift import Drift, PairedTest, Readings, drift

MIN_CASES = 10  # with fewer, not even the loss of every verdict would be clear
MAX_UNANSWERED = 0.1


class TooFewScoresError(InputError):
    pass


@dataclass(frozen=True)
class Earlier:
    """A judge's scores on one benchmark, with whatever else is known of the run that gave them."""

    source: Source
    scores: Scores
    served: Sequence[str] = ()
    fingerprints: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)  # those of its run file that decide what is sent


class Named(BaseModel, frozen=True):
    """What the server called something, in the earlier run and now."""

    before: list[str]
    after: list[str]


class Recheck(BaseModel, frozen=True):
    """Whether a judge has changed, and the evidence.

    Attributes:
        changed: The verdict.
        reasons: What has changed, in sentences.
        cases: The responses or pairs that were answered both times.
        same: How many of those got the same score or verdicts.
        score_name: What `score` is: the mean score, or for a judge of pairs its taste for the first position.
        score: That figure `before` and `after`, with the test's `p`, and whether it `changed`.
        agreement: The same for the correlation with people's labels, if there are any.
        unscored: The same for the number of cases without a verdict.
        models: The models that the replies named, `before` and `after`.
        fingerprints: The same for the server's fingerprints, which prove nothing alone.
        usage: The recheck's own `calls`, `tokens` and `cost`.
    """

    changed: bool
    reasons: list[str]
    cases: int
    same: int
    score_name: str
    score: PairedTest | None
    agreement: PairedTest | None
    unscored: PairedTest
    models: Named
    fingerprints: Named
    usage: Usage


def recheck(
    config: JudgeConfig,
    earlier: Sequence[Earlier],
    folder: Path,
    watcher: Watcher,
    *,
    key: str = "",
    guard: AddressGuard | None = None,
    spent_elsewhere: Sequence[Usage] = (),
    cap: Cap | None = None,
    second_sample: bool = False,
) -> Recheck:
    """Makes about 100 calls in all, under the config's budget. They are kept in `folder`, so a new one asks afresh.

    With `second_sample` it asks the cases that follow the usual ones, unless too few are left.

    Raises:
        InputError: If the earlier scores are too few, or from another prompt.
        RunStoppedError: If there is no verdict, as after an outage or when the budget is spent.
    """
    with ExitStack() as stack:
        runs = []
        for at, each in enumerate(earlier):
            _prepare(path := folder / f"recheck-{at}.run.sqlite", each, config)
            runs.append(stack.enter_context(open_run(each.source, config, path, watcher, key=key, guard=guard)))
        candidates = [_candidates(run, each) for run, each in zip(runs, earlier, strict=True)]
        samples = draw(candidates)
        if second_sample and sum(map(len, later := draw(candidates))) >= 0.9 * sum(map(len, samples)):
            samples = later
        if (drawn := sum(map(len, samples))) < MIN_CASES:
            raise TooFewScoresError(
                f"A recheck needs earlier answers on {MIN_CASES} responses or pairs, and there are {drawn}. "
                "Have the judge score more of them first."
            )
        runs = [_narrowed(run, cases) for run, cases in zip(runs, samples, strict=True)]
        stop = None
        try:
            _ask([run for run in runs if run.calls], watcher, spent_elsewhere, cap)
        except RunStoppedError as error:
            stop = error
        found = _compared(earlier, runs, samples)
        if stop is None and found.cases < (1 - MAX_UNANSWERED) * drawn:
            stop = _why_unanswered(runs, drawn - found.cases, drawn)
        # What the answers that did come have shown stands. That they showed nothing proves nothing.
        if stop and not found.changed:
            raise stop
        return found


def sent_limit(earlier: Scores) -> int:
    """The highest token limit behind these scores, or 0 if it is not known."""
    sent = earlier.judge.sent
    return int(sent.get("max_tokens") or sent.get("max_completion_tokens") or 0)


def _prepare(run_file: Path, earlier: Earlier, config: JudgeConfig) -> None:
    with RunFile.exclusive(run_file) as store:
        for name, value in earlier.facts.items():
            store.record(name, value)
        if (limit := sent_limit(earlier.scores)) > max(config.token_limit, store.fact(RAISED, 0)):
            store.record(RAISED, limit)


def _candidates(run: ModelRun, earlier: Earlier) -> Iterator[Case]:
    then, now = earlier.scores.judge, run.scores().judge
    if then.realization != now.realization or then.prompt not in (None, now.prompt):
        raise InputError(f"The earlier scores on {run.name} are from another prompt. Recheck with that one.")
    calls = first_calls(run.workload, run.config.realization, run.config.instructions)
    return iter(cases_of(earlier.source, calls, earlier.scores))


def _narrowed(run: ModelRun, cases: Sequence[Case]) -> ModelRun:
    """Another model is what a recheck looks for, so that does not pause it."""
    shared = SharedCalls(call for case in cases for call in case.calls)
    served = ServedModels(run.store, keep_calls=True, any_model=True)
    return replace(run, calls=shared.distinct(run.store.answers()), shared=shared, served=served)


def _ask(runs: Sequence[ModelRun], watcher: Watcher, spent_elsewhere: Sequence[Usage], cap: Cap | None) -> None:
    """A trial ends it quickly if the server is down. Replies without a verdict are evidence, and never end it."""
    driver = partial(Driver, spent_elsewhere=spent_elsewhere, cap=cap)
    try:
        driver(runs[:1], replace(watcher, on_progress=lambda _: None)).trial()
    except RunStoppedError as stop:
        if stop.fault != NO_VERDICTS:
            raise
    driver([replace(run, max_lost_share=None) for run in runs], watcher).finish()


def _compared(earlier: Sequence[Earlier], runs: Sequence[ModelRun], samples: Sequence[Sequence[Case]]) -> Recheck:
    columns = []
    for at, (each, run, sample) in enumerate(zip(earlier, runs, samples, strict=True)):
        now = run.scores()
        cases = [case for case in sample if case.is_answered(now)]
        before, after = (readings(each.source, cases, scores) for scores in (each.scores, now))
        columns.append(np.array([*before, *after, labels(each.source, cases), np.full(len(cases), at)]))
    table = np.hstack(columns)
    found = drift(Readings(*table[:2]), Readings(*table[2:4]), table[4], table[5].astype(int))
    models = Named(
        before=distinct_models(name for each in earlier for name in each.served),
        after=distinct_models(name for run in runs for name in run.store.fact(SERVED, [])),
    )
    reasons = list(_reasons(found, models, runs, table.shape[1]))
    return Recheck(
        changed=bool(reasons),
        reasons=reasons,
        cases=table.shape[1],
        same=int(np.isclose(table[:2], table[2:4], equal_nan=True).all(axis=0).sum()),
        score_name=_score_name(runs[0].config.realization),
        **found._asdict(),
        models=models,
        fingerprints=Named(
            before=sorted({name for each in earlier for name in each.fingerprints}),
            after=sorted({name for run in runs for name in run.store.fact(FINGERPRINTS, [])}),
        ),
        usage=Usage.total(run.store.usage() for run in runs),
    )


def _reasons(found: Drift, models: Named, runs: Sequence[ModelRun], cases: int) -> Iterator[str]:
    new = [name for name in models.after if not any(is_same_model(name, known) for known in models.before)]
    if new and models.before:
        now, then = (" and ".join(map(quoted, names)) for names in (new, models.before))
        yield f"The server now answers as {now}, and the earlier replies came from {then}."
    if (test := found.unscored).changed:
        yield f"It gives no verdict in {test.after:.0f} of {counted(cases, 'case')}, up from {test.before:.0f}."
    if found.score and (test := found.score).changed:
        yield f"Its {_score_name(runs[0].config.realization)} has moved from {test.before:.4g} to {test.after:.4g}."
    if found.agreement and (test := found.agreement).changed:
        yield f"Its correlation with people has fallen from {test.before:.2f} to {test.after:.2f}."


def _score_name(realization: str) -> str:
    return "taste for the first position" if realization in ("vanilla", "solve_first") else "mean score"


def _why_unanswered(runs: Sequence[ModelRun], lost: int, drawn: int) -> RunStoppedError:
    store, cell = next((run.store, cell) for run in runs for cell in run.store.cells(*UNANSWERED))
    _, cause = store.answers()[cell]
    why = excerpt(store.raw(*cell)) if cause == Cause.CALL_FAILED else CURES[cause]
    return RunStoppedError(f"{lost} of {drawn} cases got no reply. {why}")
