"""Endpoint runs, each in its own thread, so that they never delay files or the site."""

import logging
import threading
import time

from filelock import Timeout

from evaluator.core.errors import DownloadError, InputError, UnreachableError
from evaluator.core.files import write_durably
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Progress, Watcher
from evaluator.judges.run import run_judge
from evaluator.judges.run_file import usage_of
from submissions.dataset.storage import Storage
from submissions.intake.uploads import describe_all
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.submission import Submission
from submissions.state.transitions import WAITING

log = logging.getLogger(__name__)

MAX_TRIES = 10
UNREACHABLE = "The endpoint, or the data for its run, cannot be reached."
KEY_LOST = "The board lost this run's key in a restart. Its calls are kept: give the key again to resume."


class Runs:
    """The threads that make the waiting runs' calls. Each ends by queueing its scores like an upload."""

    def __init__(self, home: Home, storage: Storage) -> None:
        self._home = home
        self._queue = home.queue
        self._storage = storage
        self._threads: dict[str, threading.Thread] = {}
        self._closing = threading.Event()

    def active(self) -> bool:
        return any(thread.is_alive() for thread in list(self._threads.values()))

    def wait(self, seconds: float) -> bool:
        """Waits at most this long for every run to end, and returns whether they have."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))
        return not self.active()

    def start_due(self) -> None:
        """Starts the runs that are waiting, as far as there are free slots."""
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if self._closing.is_set() or self._home.standby:
            return
        waiting = [each for each in self._queue.with_status(*WAITING) if each.wants_calls and self._home.serves(each)]
        for submission in waiting:
            if len(self._threads) >= self._home.settings.max_runs:
                break
            # One run at a time for each signed-in user, so that nobody can fill every slot.
            busy_owners = {each.owner for each in waiting if each.owner and each.id in self._threads}
            if submission.id in self._threads or submission.owner in busy_owners:
                continue
            local = self._queue.local(submission.id)
            key_is_lost = submission.needs_key and local.sealed_key is None  # its thread pauses it at once
            if local.not_before <= time.time() or key_is_lost:
                thread = threading.Thread(target=self._lock_and_run, args=(submission.id,), daemon=True)
                self._threads[submission.id] = thread
                thread.start()

    def stop(self) -> None:
        """Tells every run to stop where it is; a restart resumes them."""
        self._closing.set()

    def close(self) -> None:
        """Stops the runs, and waits for their calls in flight."""
        self.stop()
        for thread in list(self._threads.values()):
            thread.join()

    def open(self) -> None:
        """Lets runs start again after `close`."""
        self._closing.clear()

    def _lock_and_run(self, submission_id: str) -> None:
        try:
            with self._home.lock(f"run-{submission_id}").acquire(timeout=0):
                with self._queue.transaction():  # together, or a replacement's key could go to the old endpoint
                    submission = self._queue.get(submission_id)
                    sealed_key = self._queue.local(submission_id).sealed_key
                if submission is None or not submission.wants_calls:
                    return
                key = self._home.decrypt_key(sealed_key)
                if key is None and submission.needs_key:
                    self._queue.advance(submission, "paused", derived=True, reason=KEY_LOST, fault=KEY_LOST)
                else:
                    self._run(submission, key or "")
                self._queue.truncate_log()
        except Timeout:
            log.debug("Another process is running %s", submission_id)

    def _run(self, submission: Submission, key: str) -> None:
        try:
            self._queue.advance(submission, "started", derived=True)
            packed = {name: self._run_benchmark(submission, key, name, stem) for name, stem in submission.runs.items()}
            with self._queue.transaction():
                if done := self._queue.advance(submission, "scored", scored=True):
                    self._queue.set_local(submission.id, attempts=0)
                    for name, path in done.uploads.items():
                        write_durably(self._home.path / path, packed[name])
        except RunStoppedError as stop:
            if not self._interrupted(submission):
                self._queue.advance(
                    submission, "failed" if stop.failed else "paused", reason=str(stop), fault=stop.fault
                )
        except (UnreachableError, UnavailableError) as error:  # its host, its texts or its saved cells
            tries = self._queue.local(submission.id).attempts + 1
            self._queue.set_local(
                submission.id,
                attempts=tries,
                progress=f"Waiting. {error if isinstance(error, DownloadError) else UNREACHABLE}",
                not_before=time.time() + tries * self._home.settings.interval,
            )
            if tries >= MAX_TRIES:
                self._queue.advance(submission, "paused", reason=str(error), fault=UNREACHABLE)
        except InputError as error:
            self._queue.advance(submission, "failed", reason=" ".join(error.problems))
        except Exception as error:
            log.error("Run %s failed: %s", submission.id, type(error).__name__)  # no traceback: it could hold the key
            self._queue.advance(
                submission, "failed", reason=f"The run failed ({type(error).__name__}). Retry to resume it."
            )

    def _run_benchmark(self, submission: Submission, key: str, benchmark: str, stem: str) -> bytes:
        """Makes the calls that the run file lacks, and returns the packed scores."""
        assert submission.endpoint is not None
        track = self._home.tracks[benchmark]
        run_file = self._home.run_file(stem)
        run_file.parent.mkdir(parents=True, exist_ok=True)
        self._storage.restore_run(stem, run_file)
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
        spent = sum(usage_of(self._home.run_file(other)).tokens for other in submission.runs.values() if other != stem)
        scores = run_judge(track, submission.endpoint, key, run_file, watcher, guard=guard, spent_elsewhere=spent)
        return track.files.pack(describe_all(track, [scores], submission.details))

    def _interrupted(self, submission: Submission) -> bool:
        return self._closing.is_set() or self._home.standby or not self._queue.is_current(submission)
