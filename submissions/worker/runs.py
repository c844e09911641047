"""Endpoint runs, each in its own thread, so that they never delay files or the site."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import Timeout

from evaluator.core.errors import InputError, UnreachableError
from evaluator.core.files import write_durably
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Progress, Watcher
from evaluator.judges.run import run_judge
from evaluator.judges.run_file import tokens_spent
from evaluator.judges.trial import Trial, excerpt
from submissions.intake import accept, access
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.submission import WAITING, Submission

log = logging.getLogger(__name__)

MAX_TRIES = 10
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
        waiting = [each for each in self._queue.with_status(*WAITING) if each.wants_calls and self._home.serves(each)]
        for submission in waiting:
            # One run at a time for each signed-in user, so that nobody can fill every slot.
            owner_is_busy = submission.owner and any(
                each.owner == submission.owner and each.id in self._threads for each in waiting
            )
            if submission.id in self._threads or owner_is_busy or len(self._threads) >= self._home.settings.max_runs:
                continue
            local = self._queue.local(submission.id)
            if local.not_before <= time.time() or (submission.needs_key and local.sealed_key is None):
                self._threads[submission.id] = threading.Thread(target=self._own, args=(submission.id,), daemon=True)
                self._threads[submission.id].start()

    def close(self) -> None:
        """Stops every run where it is; a restart resumes them."""
        self._closing.set()
        for thread in list(self._threads.values()):
            thread.join()

    def open(self) -> None:
        self._closing.clear()

    def _own(self, submission_id: str) -> None:
        try:
            with self._home.lock(f"run-{submission_id}").acquire(timeout=0):
                with self._queue.transaction():  # together, or a replacement's key could go to the old endpoint
                    submission, sealed = self._queue.get(submission_id), self._queue.local(submission_id).sealed_key
                if submission is None or not submission.wants_calls:
                    return
                if (key := self._home.unseal(sealed)) is None and submission.needs_key:
                    self._queue.advance(submission, derived=True, status="paused", reason=KEY_LOST)
                else:
                    self._run(submission, key or "")
                self._queue.scrub()
        except Timeout:
            log.debug("Another process is running %s", submission_id)

    def _run(self, submission: Submission, key: str) -> None:
        try:
            self._queue.advance(submission, derived=True, status="running")
            packed = {name: self._judge(submission, key, name, stem) for name, stem in submission.runs.items()}
            with self._queue.transaction():
                if done := self._queue.advance(submission, scored=True, status="queued"):
                    self._queue.set_local(submission.id, attempts=0)
                    for name, path in done.uploads.items():
                        write_durably(self._home.path / path, packed[name])
        except RunStoppedError as stop:
            if not self._interrupted(submission):
                self._queue.advance(submission, status="failed" if stop.failed else "paused", reason=str(stop))
        except (UnreachableError, UnavailableError) as error:  # its host, its texts or its saved cells
            tries = self._queue.local(submission.id).attempts + 1
            self._queue.set_local(
                submission.id,
                attempts=tries,
                progress=f"Waiting. {error}",
                not_before=time.time() + tries * self._home.settings.interval,
            )
            if tries >= MAX_TRIES:
                self._queue.advance(submission, status="paused", reason=str(error))
        except InputError as error:
            self._queue.advance(submission, status="failed", reason=" ".join(error.problems))
        except Exception as error:
            log.error("Run %s failed: %s", submission.id, type(error).__name__)  # no traceback: it could hold the key
            self._queue.advance(
                submission, status="failed", reason=f"The run failed ({type(error).__name__}). Retry to resume it."
            )

    def _judge(self, submission: Submission, key: str, benchmark: str, stem: str) -> bytes:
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
        guard = AddressGuard(self._home.settings.allow_hosts)
        # One budget covers all of a submission's benchmarks.
        spent = sum(
            tokens_spent(self._home.path / f"{other}.sqlite") for other in submission.runs.values() if other != stem
        )
        scores = run_judge(track, submission.endpoint, key, run_file, watcher, guard=guard, spent_elsewhere=spent)
        return track.files.pack([accept.describe(scores, submission.details)])

    def _interrupted(self, submission: Submission) -> bool:
        current = self._queue.get(submission.id)
        return self._closing.is_set() or self._home.standby or current is None or current.version != submission.version


def try_endpoint(home: Home, actor: access.Actor, benchmarks: Sequence[str], config: JudgeConfig, key: str) -> Trial:
    """A trial alone, on the first benchmark. Nothing is stored."""
    access.check_may_submit(home, actor)
    track = accept.check_endpoint(home, benchmarks, config)[0]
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
                "The trial took over a minute. Submit the endpoint to give it longer." if late else str(stop),
                *(f"A reply: {excerpt(raw)}" for trial in trials for raw, _ in trial.samples[:2]),
            ) from None
    return trials[0]
