"""Endpoint runs, each in its own thread, so that they never delay files or the site."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import Timeout

from evaluator.errors import InputError
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.cells import tokens_spent
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Progress, Trial, Watcher
from evaluator.judges.run import run_judge
from submissions import access, intake
from submissions.errors import UnavailableError
from submissions.files import write_durably
from submissions.home import Home
from submissions.records import WAITING, Submission

log = logging.getLogger(__name__)

KEY_LOST = "The board lost this run's key in a restart. Its calls are kept: give the key again to resume."


class Runs:
    def __init__(self, home: Home, restore: Callable[[str, Path], None] | None = None) -> None:
        self._home, self._queue, self._restore = home, home.queue, restore
        self._threads: dict[str, threading.Thread] = {}
        self._closing = threading.Event()

    def active(self) -> bool:
        return any(thread.is_alive() for thread in list(self._threads.values()))

    def start_due(self) -> None:
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if self._closing.is_set() or self._home.standby:
            return
        for submission in self._queue.with_status(*WAITING):
            if not submission.wants_calls or not self._home.serves(submission) or submission.id in self._threads:
                continue
            if submission.needs_key and self._home.key(submission.id) is None:
                self._queue.advance(submission, derived=True, status="paused", reason=KEY_LOST)
            elif (
                len(self._threads) < self._home.settings.max_runs
                and self._queue.local(submission.id).not_before <= time.time()
            ):
                self._threads[submission.id] = threading.Thread(target=self._own, args=(submission.id,), daemon=True)
                self._threads[submission.id].start()

    def close(self) -> None:
        """Stops every run where it is; a restart resumes them."""
        self._closing.set()
        for thread in list(self._threads.values()):
            thread.join()

    def _own(self, submission_id: str) -> None:
        try:
            with self._home.lock(f"run-{submission_id}").acquire(timeout=0):
                if (submission := self._queue.get(submission_id)) and submission.wants_calls:
                    self._run(submission)
        except Timeout:
            log.debug("Another process is running %s", submission_id)

    def _run(self, submission: Submission) -> None:
        try:
            self._queue.advance(submission, derived=True, status="running")
            packed = {name: self._judge(submission, name, stem) for name, stem in submission.runs.items()}
            with self._queue.transaction():
                if done := self._queue.advance(submission, scored=True, status="queued"):
                    for name, path in done.uploads.items():
                        write_durably(self._home.path / path, packed[name])
        except RunStoppedError as stop:
            if not self._interrupted(submission):
                self._queue.advance(submission, status="failed" if stop.failed else "paused", reason=str(stop))
        except InputError as error:
            self._queue.advance(submission, status="failed", reason=" ".join(error.problems))
        except UnavailableError:  # its saved cells cannot be fetched yet, and must not be paid for again
            self._queue.set_local(submission.id, not_before=time.time() + self._home.settings.interval)
        except Exception as error:
            log.error("Run %s failed: %s", submission.id, type(error).__name__)  # no traceback: it could hold the key
            self._queue.advance(
                submission, status="failed", reason=f"The run failed ({type(error).__name__}). Retry to resume it."
            )

    def _judge(self, submission: Submission, benchmark: str, stem: str) -> bytes:
        assert submission.endpoint is not None
        track, run_file = self._home.tracks[benchmark], self._home.path / f"{stem}.sqlite"
        run_file.parent.mkdir(parents=True, exist_ok=True)
        if self._restore:
            self._restore(stem, run_file)
        shown_at = 0.0

        def show(progress: Progress) -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at > 1 or progress.seconds_left is None:
                shown_at = time.monotonic()
                self._queue.set_local(submission.id, progress=f"{benchmark}: {progress}")

        watcher = Watcher(
            lambda trial: self._queue.set_local(submission.id, trial=str(trial)),
            show,
            lambda: self._interrupted(submission),
        )
        guard, key = AddressGuard(self._home.settings.allow_hosts), self._home.key(submission.id) or ""
        # One budget covers all of a submission's benchmarks.
        spent = sum(
            tokens_spent(self._home.path / f"{other}.sqlite") for other in submission.runs.values() if other != stem
        )
        scores = run_judge(track, submission.endpoint, key, run_file, watcher, guard=guard, spent_elsewhere=spent)
        return track.pack([intake.describe(scores, submission.details)])

    def _interrupted(self, submission: Submission) -> bool:
        current = self._queue.get(submission.id)
        return self._closing.is_set() or self._home.standby or current is None or current.version != submission.version


def try_endpoint(home: Home, actor: access.Actor, benchmarks: Sequence[str], config: JudgeConfig, key: str) -> Trial:
    """A trial alone, on the first benchmark. Nothing is stored."""
    access.check_may_submit(home, actor)
    track = intake.check_endpoint(home, benchmarks, config)[0]
    trials: list[Trial] = []
    deadline = time.monotonic() + 60
    watcher = Watcher(on_trial=trials.append, should_stop=lambda: time.monotonic() > deadline)
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as folder:
        try:
            guard = AddressGuard(home.settings.allow_hosts)
            run_judge(
                track, config, check_key(key), Path(folder, "trial.sqlite"), watcher, guard=guard, trial_only=True
            )
        except RunStoppedError as stop:
            late = time.monotonic() > deadline
            raise InputError(
                "The trial took over a minute. Submit the endpoint to give it longer." if late else str(stop)
            ) from None
    return trials[0]
