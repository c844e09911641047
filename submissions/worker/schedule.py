"""Decides when to publish, start runs and back up: continuously for a site, or once for a command."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow as pa
from apscheduler.schedulers.background import BackgroundScheduler

from submissions.dataset.storage import Storage
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.queue import Facts
from submissions.state.submission import BOARD
from submissions.state.transitions import WAITING
from submissions.worker.jobs import JobMonitor
from submissions.worker.publisher import Publisher
from submissions.worker.roster.keeper import Keeper
from submissions.worker.runs import Runs

HEARTBEAT_SECONDS = 0.25  # how often each job looks for work
LAST_CALLS_SECONDS = 5  # for paid calls in flight, within the ten that a host allows a board to stop


class Worker:
    def __init__(self, home: Home, storage: Storage) -> None:
        self._home = home
        self._storage = storage
        self._runs = Runs(home, storage)
        self._publisher = Publisher(home, storage)
        self.monitor = JobMonitor(home, storage.dataset)
        self.closing = threading.Event()
        self.allowance = self._runs.allowance
        self.keeper = Keeper(home, home.roster, storage, self.allowance, self._must_stop) if home.roster else None
        self._seen_changes: int | None = None  # the queue's change count when a pass last found nothing to do
        self._next_pass_at = -math.inf
        self._published_at = -math.inf

    def load(self) -> None:
        """Reads the dataset and the queue, and publishes nothing."""
        snapshot = self._storage.dataset.refresh()
        self._storage.pull()
        self._publisher.mark_published(snapshot)

    @contextmanager
    def running(self, extra_jobs: Mapping[Callable[[], None], float]) -> Iterator[None]:
        """Works in the background until the block ends, then saves everything."""
        self._storage.take_over()
        try:
            self.load()
            if self._storage.is_writer and not self._storage.dataset.snapshot.leaderboards:
                self._publisher.run()  # so that a new board's first visitor sees the baselines
        except UnavailableError as error:
            self.monitor.record_failure("publish", error)
        scheduler = self._scheduler(extra_jobs)
        scheduler.start()
        try:
            yield
        finally:
            self.closing.set()
            scheduler.pause()
            self._runs.stop()
            self._home.processes.stop()
            self._storage.flush()  # receipts first, since a host may not wait for the calls in flight
            self._runs.wait(LAST_CALLS_SECONDS)
            self.allowance.settle()
            self._storage.flush()
            scheduler.shutdown()

    def wait_until_writer(self) -> bool:
        """False if the board closed, or went on standby, before it had read the queue and become the writer."""
        while not self._storage.is_writer:
            if self.closing.wait(HEARTBEAT_SECONDS) or self._home.standby:
                return False
        return True

    def tick(self, *, with_runs: bool) -> None:
        """Does all that is waiting, then returns. Without runs it makes no call, and leaves the roster alone."""
        self.load()
        self._home.check_accepting()
        # The site that owns the repos has a run's key and its latest cells, so runs are left to it.
        may_run = self._storage.may_keep_roster if self.keeper else not self._storage.belongs_to_another_board
        with_runs = with_runs and may_run
        roster_has_work = with_runs and self.keeper is not None and self.keeper.begin()
        if not (self._storage.is_writer or roster_has_work or self._has_work(with_runs=with_runs)):
            return  # borrowing would cost commits
        with self._storage.borrow():
            self._publish_all()
            if with_runs:
                self._wait_for_handover()
                self._finish_runs()
                self._publish_all()
                self._keep_roster()

    def _wait_for_handover(self) -> None:
        """A run from the backup starts late. Where every tick has a new disk, the next would find it no further."""
        queue = self._home.queue
        starts = [queue.local(run.id).not_before for run in queue.owned_by(BOARD) if run.wants_calls]
        if self.keeper and starts and self._storage.belongs_to_another_board:
            time.sleep(max(0, max(starts) - time.time()))

    def _keep_roster(self) -> None:
        """Takes every step that is due."""
        if self.keeper is None:
            return
        try:
            while self._storage.is_writer and self.keeper.step():
                if self._home.queue.backlog().size:
                    self._finish_runs()
                    self._publish_all()
        finally:
            self.allowance.settle()
        self._publish_all()

    def _must_stop(self) -> bool:
        return self.closing.is_set() or self._home.standby

    def _scheduler(self, extra_jobs: Mapping[Callable[[], None], float]) -> BackgroundScheduler:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job outlasts its interval
        scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        jobs = {"publish": self._publish_if_due, "runs": self._start_runs, "backup": self._back_up}
        for name, job in jobs.items():
            scheduler.add_job(self.monitor.run, "interval", (name, job), seconds=HEARTBEAT_SECONDS)
        if self.keeper:  # it reports its own faults, which say nothing of the dataset
            scheduler.add_job(self._step_roster, "interval", seconds=HEARTBEAT_SECONDS)
        for extra_job, seconds in extra_jobs.items():
            scheduler.add_job(extra_job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
        return scheduler

    def _has_work(self, *, with_runs: bool) -> bool:
        if with_runs and any(submission.wants_calls for submission in self._home.queue.with_status(*WAITING)):
            return True
        return self._publisher.has_work()

    def _publish_all(self) -> None:
        self._storage.back_up(now=True)
        while self._publisher.run():
            self._storage.back_up(now=True)
        self._record_pass()

    def _finish_runs(self) -> None:
        self._runs.open()
        try:
            self._start_runs()
            while not self._runs.wait(HEARTBEAT_SECONDS):
                self.monitor.run("backup", self._back_up)
                self.monitor.run("publish", self._publish_if_due)
        finally:
            self._runs.close()

    def _publish_if_due(self) -> bool:
        changes = self._home.queue.facts().changes
        if not self._pass_is_due(changes):
            return False
        self._seen_changes = None  # a pass that publishes, or fails, is followed by another
        if self._home.standby:
            self._publisher.mark_published(self._storage.dataset.refresh())
            self._seen_changes = changes
        elif self._publisher.run():
            self._published_at = time.monotonic()
            pa.default_memory_pool().release_unused()  # or the allocator keeps what a large publication took
        else:
            self._seen_changes = changes
        self._next_pass_at = time.monotonic() + self._home.settings.interval
        self._record_pass()
        return True

    def _pass_is_due(self, changes: int) -> bool:
        now = time.monotonic()
        if changes == self._seen_changes and now < self._next_pass_at:
            return False
        if not self._storage.is_writer and not self._home.standby:  # it has yet to take over
            return False
        return self._storage.can_afford_publication(now - self._published_at)

    def _start_runs(self) -> bool:
        if self._storage.is_writer:
            self._runs.start_due()
        return True

    def _step_roster(self) -> None:
        if self.keeper and not self.monitor.is_degraded and self._storage.is_writer:
            self.keeper.step_if_due()

    def _back_up(self) -> bool:
        self.allowance.settle_if_idle()
        return self._storage.back_up(runs_active=self._runs.active())

    def _record_pass(self) -> None:
        self._home.queue.update_facts(Facts(last_pass=time.time()))
