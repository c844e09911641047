"""A whole board: wires the pipeline together, and drives it on a schedule or one pass at a time."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler

from evaluator.core.errors import InputError
from submissions.dataset.layout import Leaderboard, rank
from submissions.dataset.store import Dataset
from submissions.hub.backup import Backup
from submissions.hub.budget import CommitBudget
from submissions.hub.repo import HubRepo
from submissions.state.errors import UnavailableError
from submissions.state.home import STANDBY, Home
from submissions.state.settings import Settings
from submissions.state.submission import WAITING
from submissions.worker.measuring import placeholder_entries
from submissions.worker.publisher import Publisher
from submissions.worker.runs import Runs

log = logging.getLogger(__name__)

HEARTBEAT = 0.25
TROUBLE = "The dataset cannot be reached just now, so this table may be incomplete. Submissions are still accepted."


@dataclass
class _Trouble:
    message: str
    retry_at: float
    count: int


class Board:
    def __init__(self, settings: Settings) -> None:
        self.home = home = Home(settings)
        self._budget = CommitBudget(home.queue)
        self._backup: Backup | None = None
        hub = None
        if settings.dataset:
            if settings.state_repo == settings.dataset:
                raise InputError(
                    "JUDGEBOARD_STATE must be another repo than JUDGEBOARD_DATASET. Unset it for the default."
                )
            hub = HubRepo(settings.dataset, self._budget, private=False)
            self._backup = Backup(
                home,
                HubRepo(settings.state_repo, self._budget, private=True),
                self._budget,
                lambda: self._runs.active(),
            )
        self.dataset = Dataset(home, hub)
        self._runs: Runs = Runs(home, self._backup.restore_run if self._backup else None)
        self._publisher = Publisher(home, self.dataset, self._backup.upload if self._backup else None, self._may_write)
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        self._troubles: dict[str, _Trouble] = {}
        self._placeholders: dict[str, Leaderboard] = {}
        self.closing = threading.Event()
        self.sync_status: str | None = None  # a line for visitors, while judges are being imported
        self._seen_changes: int | None = None
        self._next_pass = self._published = -float("inf")

    def leaderboard(self, benchmark: str | None) -> Leaderboard:
        """What the dataset holds; until it holds anything, the reported and shipped rows."""
        track = self.home.track(benchmark)
        if found := self.dataset.snapshot.leaderboards.get(track.name):
            return found
        if track.name not in self._placeholders:
            self._placeholders[track.name] = rank(track, placeholder_entries(track), "unpublished")
        return self._placeholders[track.name]

    def health(self) -> dict[str, Any]:
        waiting, oldest = self.home.queue.waiting()
        last_pass = self.home.queue.fact("last_pass")
        problems = [each.message for each in list(self._troubles.values())]
        return {
            "status": "standby" if self.home.standby else "degraded" if problems else "ok",
            "problems": [STANDBY] * self.home.standby + list(dict.fromkeys(problems)),
            "hub": ("down" if problems else "up") if self._backup else None,
            "last_pass": last_pass and datetime.fromtimestamp(last_pass, UTC).isoformat(timespec="seconds"),
            "queued": waiting,
            "queue_age_seconds": round(time.time() - oldest) if oldest else 0,
        }

    def notices(self) -> tuple[str, ...]:
        """What visitors should know of the board's health."""
        if self.home.standby:
            return (STANDBY,)
        return (TROUBLE,) if self._troubles else ()

    def wait_until_restored(self) -> bool:
        """False if the board closed, or stood down, before it had read the queue and become the writer."""
        while self._backup and not self._backup.writer.is_me:
            if self.closing.wait(HEARTBEAT) or self.home.standby:
                return False
        return True

    def load(self) -> None:
        """Reads the table and the queue, and nothing else."""
        snapshot = self.dataset.refresh()
        if self._backup:
            self._backup.pull()
        self._publisher.settle(snapshot)

    @contextmanager
    def serving(self, chores: Mapping[Callable[[], None], float] | None = None) -> Iterator[None]:
        """Works on a schedule until the block ends, then saves everything. `chores` repeat at their own intervals."""
        if self._backup:
            self._backup.writer.take_over()
        try:
            self.load()
            if not self._backup and not self.dataset.snapshot.leaderboards:
                self._publisher.run()
        except UnavailableError as error:
            self._troubles["publish"] = _Trouble(str(error), 0, 0)
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job outlasts its interval
        jobs = {"publish": self._publish_if_due, "runs": self._start_runs} | (
            {"backup": self._back_up} if self._backup else {}
        )
        for name, job in jobs.items():
            self._scheduler.add_job(self._attempt, "interval", (name, job), seconds=HEARTBEAT)
        for chore, seconds in (chores or {}).items():
            self._scheduler.add_job(chore, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
        self._scheduler.start()
        try:
            yield
        finally:
            self.closing.set()
            self._scheduler.pause()
            self._flush()  # receipts first, since a host may not wait for the calls in flight
            self._runs.close()
            self._flush()
            self._scheduler.shutdown()

    def tick(self, *, with_runs: bool = True) -> None:
        """Does all that is waiting, then returns. Raises UnavailableError if the dataset cannot be reached."""
        self.load()
        self.home.check_accepting()
        if self._backup:
            # The site that owns the repos has a run's key and its latest cells, so runs are left to it.
            with_runs &= not self._backup.writer.is_another
            runs_wait = with_runs and any(each.wants_calls for each in self.home.queue.with_status(*WAITING))
            if not (runs_wait or self._backup.writer.is_me or self._publisher.has_work(self.dataset.snapshot)):
                return
            self._backup.borrow()
        try:
            self._drain()
            if with_runs:
                self._runs.open()
                self._start_runs()
                while self._runs.active():
                    time.sleep(HEARTBEAT)
                    self._attempt("backup", self._back_up)
                    self._attempt("publish", self._publish_if_due)
                self._drain()
        finally:
            self._runs.close()
            if self._backup:
                self._flush()
                self._backup.give_back()

    def _drain(self) -> None:
        while True:
            if self._backup:
                self._backup.sync(now=True)
            if not self._publisher.run():
                break
        self.home.queue.record("last_pass", time.time())

    def _may_write(self) -> bool:
        if self._backup is None:
            return True
        self._backup.pull()
        return self._backup.writer.is_me and self._budget.left >= 1

    def _publish_if_due(self) -> bool:
        changes, now = self.home.queue.fact("changes", 0), time.monotonic()
        if changes == self._seen_changes and now < self._next_pass:
            return False
        if self._backup and not self.home.standby and not self._backup.writer.is_me:
            return False
        # Publications wait half as long as backups, so that neither starves the other of commits.
        if self._backup and (self._budget.left < 1 or now - self._published < self._budget.gathering_seconds / 2):
            return False
        if self.home.standby:
            self._publisher.settle(self.dataset.refresh())
        elif self._publisher.run():
            self._published, changes = time.monotonic(), None
        self._seen_changes, self._next_pass = changes, time.monotonic() + self.home.settings.interval
        self.home.queue.record("last_pass", time.time())
        return True

    def _start_runs(self) -> bool:
        if self._backup is None or self._backup.writer.is_me:
            self._runs.start_due()
        return True

    def _back_up(self) -> bool:
        return self._backup is not None and self._backup.sync()

    def _flush(self) -> None:
        if self._backup:
            for pause in (0, 1, 2):
                time.sleep(pause)
                with suppress(UnavailableError):
                    self._backup.sync(final=True)
                    return
            log.warning("The Hub cannot be reached, so the latest changes are only in the home folder.")

    def _attempt(self, name: str, job: Callable[[], bool]) -> None:
        """`job` says whether it did anything. After a failure, it waits longer each time."""
        trouble = self._troubles.get(name)
        if trouble and time.monotonic() < trouble.retry_at:
            return
        try:
            if job():
                self._troubles.pop(name, None)
        except Exception as error:
            expected = isinstance(error, UnavailableError | InputError)
            message = str(error) if expected else f"The {name} job failed ({type(error).__name__}); see the log."
            if trouble is None or trouble.message != message:
                log.warning("%s", message, exc_info=not expected)
            count = min(trouble.count + 1, 8) if trouble else 0
            self._troubles[name] = _Trouble(
                message, time.monotonic() + min(2**count, self.home.settings.interval), count
            )
            self._seen_changes = None
