"""The few calls that decide whether a run is paid for: a trial, and a recheck. They raise RunStoppedError."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from evaluator.core.provenance import distinct_models, is_same_model
from evaluator.core.scores import Usage
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import MODEL_CHANGED, RunStoppedError
from evaluator.judges.progress import Watcher
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import open_run
from evaluator.judges.running.run_file import SERVED
from evaluator.rechecking.recheck import Earlier, recheck
from submissions.dataset.storage import Storage, restore_calls
from submissions.state.home import Home
from submissions.state.roster_file import Roster
from submissions.state.submission import Submission
from submissions.worker.roster.allowance import Allowance

TRIAL_SECONDS = 300


@dataclass(frozen=True)
class Tried:
    """What a trial shows. The counts are a forecast of the whole run, with the trial in it."""

    calls: int
    prompt_tokens: int
    reply_tokens: int
    served: tuple[str, ...]
    files: dict[str, Path]  # its calls, by benchmark


class Probes:
    def __init__(
        self, home: Home, roster: Roster, storage: Storage, allowance: Allowance, should_stop: Callable[[], bool]
    ) -> None:
        self._home, self._roster, self._storage, self._allowance = home, roster, storage, allowance
        self._watcher = Watcher(should_stop=should_stop)
        self._guard = AddressGuard([roster.allowed_host])

    def trial(self, config: JudgeConfig, benchmarks: Sequence[str], folder: Path) -> Tried:
        files = {name: folder / f"{at}.sqlite" for at, name in enumerate(benchmarks)}
        with ExitStack() as stack:
            runs = [
                stack.enter_context(
                    open_run(self._home.benchmarks[name], config, file, key=self._roster.key, guard=self._guard)
                )
                for name, file in files.items()
            ]
            with self._allowance.spending(config.model) as cap:
                trials = [trial for trial in Driver(runs, self._watcher, cap=cap).trial(TRIAL_SECONDS) if trial]
            used = Usage.total(run.store.ledger.usage() for run in runs)
            served = distinct_models(name for run in runs for name in run.store.fact(SERVED, []))
        if len(served) > 1:
            raise RunStoppedError("The server answers as several models.", fault=MODEL_CHANGED)
        return Tried(
            calls=sum(len(run.calls) for run in runs),
            prompt_tokens=used.prompt_tokens + sum(trial.tokens - trial.completion_tokens for trial in trials),
            reply_tokens=used.completion_tokens + sum(trial.completion_tokens for trial in trials),
            served=tuple(served),
            files=files,
        )

    def changes(self, config: JudgeConfig, submission: Submission, served: Sequence[str]) -> list[str]:
        """How the model has changed since it gave the submission's scores, if it has.

        A false alarm would cost a whole run, so a change in the scores alone must show in a second sample too.
        """
        earlier = [replace(each, served=served) for each in self._earlier(submission)]
        ask = partial(recheck, key=self._roster.key, guard=self._guard)
        with self._allowance.spending(config.model) as cap:
            for second in (False, True):
                with TemporaryDirectory(prefix="judgeboard-") as folder:
                    found = ask(config, earlier, Path(folder), self._watcher, cap=cap, second_sample=second)
                if not found.changed or is_another_model(served, found.models.after):
                    break
        return found.reasons

    def _earlier(self, submission: Submission) -> list[Earlier]:
        """Its published scores or, where it has yet to publish, its stored calls. Only the roster's benchmarks."""
        home, dataset, found = self._home, self._storage.dataset, []
        rows = {(row.benchmark, row.revision): row for row in dataset.snapshot.rows_of(submission.id)}
        for part in submission.parts:
            if part.benchmark not in (*self._roster.benchmarks, *self._roster.extras):
                continue
            benchmark = home.benchmarks[part.benchmark]
            if row := rows.get((part.benchmark, part.revision)):
                found.append(Earlier(benchmark, dataset.scores(row)))
            elif submission.endpoint and part.stage != "published":
                restore_calls(home, self._storage, submission)
                if (file := home.run_file(submission.runs[part.benchmark])).exists():
                    with home.run_lock(submission.id), open_run(benchmark, submission.endpoint, file) as run:
                        found.append(Earlier(benchmark, run.scores()))
        return found


def is_another_model(before: Sequence[str], after: Sequence[str]) -> bool:
    return bool(before) and any(not any(is_same_model(name, known) for known in before) for name in after)
