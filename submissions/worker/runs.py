"""Endpoint runs, each in its own thread, so that they never delay files or the site."""

import logging
import threading
import time
from contextlib import ExitStack

from filelock import Timeout

from evaluator.core.errors import DownloadError, InputError, UnreachableError
from evaluator.core.files import DISK_FULL, is_disk_full
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.failures import MODEL_CHANGED, RunStoppedError
from evaluator.judges.progress import Progress, Watcher
from evaluator.judges.running.budget import Cap
from evaluator.judges.running.driver import Driver
from evaluator.judges.running.run import ModelRun, count_calls, open_run
from evaluator.judges.running.run_file import is_damaged
from submissions.dataset.storage import Storage
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.roster import NO_GRANT, NOT_ON_ROSTER
from submissions.state.submission import BOARD, Part, Submission
from submissions.state.transitions import WAITING, WorkerEvent
from submissions.worker.roster.allowance import Allowance

log = logging.getLogger(__name__)

MAX_TRIES = 10
GRANT_WAIT_SECONDS = 60  # the time in which the board earns another commit
UNREACHABLE = "The endpoint, or the data for its run, cannot be reached."
NO_ROOM = f"The board cannot store this run's calls. {DISK_FULL}"
DAMAGED = "The file of its calls is damaged. Retry once the operator has run `judgeboard verify --repair`."
KEY_LOST = "The board lost this run's key in a restart. Its calls are kept: give the key again to resume."


class Runs:
    """The threads that make the waiting runs' calls. Each benchmark's scores are queued like an upload."""

    def __init__(self, home: Home, storage: Storage) -> None:
        self._home = home
        self._queue = home.queue
        self._storage = storage
        self.allowance = Allowance(home, storage)
        self._roster_run: str | None = None
        self._threads: dict[str, threading.Thread] = {}
        self._closing = threading.Event()
        self._no_room_until = 0.0

    def active(self) -> bool:
        return any(thread.is_alive() for thread in list(self._threads.values()))

    def wait(self, seconds: float) -> bool:
        """Waits at most this long for every run to end, and returns whether they have."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))
        return not self.active()

    def start_due(self) -> None:
        """Starts the runs that are waiting, as far as there are free slots. The roster has one slot of its own."""
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if self._closing.is_set() or self._home.standby or time.monotonic() < self._no_room_until:
            return
        waiting = [each for each in self._queue.with_status(*WAITING) if each.wants_calls and self._home.serves(each)]
        for submission in waiting:
            if submission.owner == BOARD:
                is_full = self._roster_run in self._threads
            else:
                is_full = len(self._threads.keys() - {self._roster_run}) >= self._home.settings.max_runs
            # One run at a time for each signed-in user, so that nobody can fill every slot.
            busy_owners = {each.owner for each in waiting if each.owner and each.id in self._threads}
            if is_full or submission.id in self._threads or submission.owner in busy_owners:
                continue
            local = self._queue.local(submission.id)
            key_is_lost = submission.needs_key and local.sealed_key is None  # its thread pauses it at once
            if local.not_before <= time.time() or key_is_lost:
                thread = threading.Thread(target=self._lock_and_run, args=(submission.id,), daemon=True)
                self._threads[submission.id] = thread
                if submission.owner == BOARD:
                    self._roster_run = submission.id
                thread.start()

    def stop(self) -> None:
        """Tells every run to stop where it is; a restart resumes them."""
        self._closing.set()

    def close(self) -> None:
        """Stops the runs, and waits for their calls in flight."""
        self.stop()
        for thread in list(self._threads.values()):
            thread.join()
        self.allowance.settle()

    def open(self) -> None:
        """Lets runs start again after `close`."""
        self._closing.clear()

    def _lock_and_run(self, submission_id: str) -> None:
        try:
            with self._home.run_lock(submission_id):
                with self._queue.transaction():  # together, or a replacement's key could go to the old endpoint
                    submission = self._queue.get(submission_id)
                    sealed_key = self._queue.local(submission_id).sealed_key
                if submission is None or not submission.wants_calls:
                    return
                key = self._home.keys.decrypt(sealed_key)
                if key is None and submission.needs_key and submission.owner != BOARD:
                    self._queue.advance(submission, "paused", derived=True, reason=KEY_LOST, fault=KEY_LOST)
                else:
                    self._run(submission, key or "")
                self._home.run_folder(submission_id).merge_reviews()  # those made meanwhile, for the backup
            self._home.delete_unused_files(submission_id)  # it may have been withdrawn meanwhile
        except Timeout:
            log.debug("Another process is running %s", submission_id)
        except Exception as error:
            if not is_disk_full(error):
                raise
            self._no_room_until = time.monotonic() + self._home.settings.interval  # the queue could not record a wait

    def _run(self, submission: Submission, key: str) -> None:
        try:
            self._queue.advance(submission, "started", derived=True)
            self._gather_calls(submission)
            if submission.owner == BOARD:
                self._make_roster_calls(submission)
            else:
                self._make_calls(submission, key, AddressGuard(self._home.settings.allow_hosts))
        except Exception as error:
            self._record_stop(submission, error)

    def _make_roster_calls(self, submission: Submission) -> None:
        """The roster's key, its money and the operator's own texts go only where the roster says so now."""
        roster, config = self._home.roster, submission.endpoint
        assert config is not None
        if roster is None or roster.base_url != config.base_url or not roster.matches(config.model):
            raise RunStoppedError("The roster no longer names this server or this model.", fault=NOT_ON_ROSTER)
        for part in submission.parts_at("unscored"):
            if not self._home.benchmarks[part.benchmark].builtin and part.benchmark not in roster.benchmarks:
                raise RunStoppedError(f"The roster no longer names {part.benchmark}.", fault=NOT_ON_ROSTER)
        if roster.key_problem:
            raise self.allowance.stuck(InputError(roster.key_problem))
        with self.allowance.spending(config.model) as cap:
            self._make_calls(submission, roster.key, AddressGuard([roster.allowed_host]), cap)

    def _store_scores(self, submission: Submission, part: Part, packed: bytes) -> None:
        """Hands a finished benchmark to the publisher, even if its owner has just cancelled the rest."""
        scored = part.at("scored", settings=submission.settings_digest)
        with self._home.storing_uploads() as store:
            current = self._queue.get(submission.id)
            if current is None or current.status == "withdrawn" or current.part(part.benchmark) != part:
                return
            changed = current.with_parts([scored])
            if not changed.scored:
                self._queue.save(changed, derived=True)  # its calls give the same scores again
            elif self._queue.advance(submission, "scored", parts=changed.parts, tally=self._home.tally(submission)):
                self._queue.set_local(submission.id, attempts=0)
            else:
                return
            store(changed, {part.benchmark: packed})

    def _gather_calls(self, submission: Submission) -> None:
        """Brings the backup's and the reviews' calls into the run files, so that none is paid for or missed."""
        folder = self._home.run_folder(submission.id)
        folder.path.mkdir(parents=True, exist_ok=True)
        for stem in sorted({*submission.runs.values(), *self._storage.saved_runs(submission.run_prefix)}):
            self._storage.restore_run(stem, self._home.run_file(stem))
        folder.merge_reviews()
        folder.store_prices(submission)
        folder.ask_unreadable_again(submission)

    def _record_stop(self, submission: Submission, error: Exception) -> None:
        if is_disk_full(error):
            self._try_later(submission, progress=NO_ROOM, reason=NO_ROOM, fault=NO_ROOM)
        elif isinstance(error, RunStoppedError) and error.fault == NO_GRANT:
            not_before = time.time() + min(GRANT_WAIT_SECONDS, self._home.settings.interval)
            self._queue.set_local(submission.id, progress=f"Waiting. {NO_GRANT}", not_before=not_before)
        elif isinstance(error, RunStoppedError):
            if not self._interrupted(submission):
                event: WorkerEvent = "failed" if error.failed and error.fault != MODEL_CHANGED else "paused"
                tally = self._home.tally(submission)
                self._queue.advance(submission, event, reason=str(error), fault=error.fault, tally=tally)
        elif isinstance(error, UnreachableError | UnavailableError):  # its host, its texts or its saved cells
            progress = str(error) if isinstance(error, DownloadError) else UNREACHABLE
            self._try_later(submission, progress=progress, reason=str(error), fault=UNREACHABLE)
        elif any(is_damaged(self._home.run_file(stem)) for stem in submission.runs.values()):
            self._queue.advance(submission, "failed", reason=DAMAGED, fault=DAMAGED)
        elif isinstance(error, InputError):
            self._queue.advance(submission, "failed", reason=" ".join(error.problems))
        else:
            log.error("Run %s failed: %s", submission.id, type(error).__name__)  # no traceback: it could hold the key
            self._queue.advance(
                submission, "failed", reason=f"The run failed ({type(error).__name__}). Retry to resume it."
            )

    def _try_later(self, submission: Submission, *, progress: str, reason: str, fault: str) -> None:
        tries = self._queue.local(submission.id).attempts + 1
        not_before = time.time() + tries * self._home.settings.interval
        self._queue.set_local(submission.id, attempts=tries, progress=f"Waiting. {progress}", not_before=not_before)
        if tries >= MAX_TRIES:
            self._queue.advance(submission, "paused", reason=reason, fault=fault, tally=self._home.tally(submission))

    def _make_calls(self, submission: Submission, key: str, guard: AddressGuard, cap: Cap | None = None) -> None:
        """Makes the calls that the unscored parts' run files lack."""
        assert submission.endpoint is not None
        home, config, shown_at = self._home, submission.endpoint, 0.0
        parts = submission.parts_at("unscored")
        finished = sum(
            count_calls(home.benchmarks[part.benchmark], config) for part in submission.parts if part.has_scores
        )

        def show(progress: Progress) -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at > 1 or progress.seconds_left is None:
                shown_at = time.monotonic()
                self._queue.set_local(submission.id, progress=str(progress.within(finished, finished)))

        def on_finished(run: ModelRun) -> None:
            part = parts[runs.index(run)]
            self._store_scores(submission, part, home.benchmarks[part.benchmark].files.pack([run.scores()]))

        def opened(name: str) -> ModelRun:
            file = home.run_file(submission.runs[name])
            try:
                return stack.enter_context(
                    open_run(
                        home.benchmarks[name], config, file, key=key, guard=guard, keep_calls=submission.keep_calls
                    )
                )
            except UnreachableError:
                raise
            except InputError as error:
                raise InputError(home.on_benchmark(submission, name, " ".join(error.problems))) from None

        watcher = Watcher(
            on_trial=lambda trial: self._queue.set_local(submission.id, trial=str(trial)),
            on_progress=show,
            should_stop=lambda: self._interrupted(submission),
        )
        with ExitStack() as stack:
            runs = [opened(part.benchmark) for part in parts]
            # One budget covers all of a submission's benchmarks, settings and reviews.
            spent = home.run_folder(submission.id).usages(submission, without=[run.store.path for run in runs])
            try:
                Driver(runs, watcher, spent_elsewhere=spent, cap=cap).finish(on_finished)
            except RunStoppedError as stop:
                if len(runs) > 1:  # the driver has named the benchmark
                    raise
                reason = home.on_benchmark(submission, parts[0].benchmark, str(stop))
                raise RunStoppedError(reason, failed=stop.failed, fault=stop.fault) from None

    def _interrupted(self, submission: Submission) -> bool:
        return self._closing.is_set() or self._home.standby or not self._queue.is_current(submission)
