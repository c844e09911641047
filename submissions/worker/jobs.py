"""Runs the worker's jobs with a backoff after failures, and reports those failures as the board's health."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from evaluator.core.database import is_corruption
from evaluator.core.errors import InputError
from evaluator.core.files import DISK_FULL, FREE_SOME_SPACE, is_disk_full
from evaluator.core.names import counted, listed
from submissions.dataset.store import Dataset
from submissions.state.errors import DATABASE_DAMAGED, DATABASE_GONE, DamagedError, UnavailableError
from submissions.state.home import STANDBY, Home

log = logging.getLogger(__name__)

DEGRADED = "The dataset cannot be reached just now, so this table may be incomplete. Submissions are still accepted."
NO_ROOM = f"{DISK_FULL} {FREE_SOME_SPACE} The board then goes on by itself."
NO_ROOM_NOTICE = (
    "The board's disk is full. Until there is room, submissions may be refused, and those in the queue wait."
)
DAMAGED = "Some of the board's results are being recomputed, so this table may be incomplete."
NO_QUEUE_NOTICE = "The queue cannot be read, so submissions are refused until the operator has mended it."
MAX_BACKOFF_SECONDS = 256


class Health(BaseModel, frozen=True):
    """The body of `/healthz`."""

    status: Literal["ok", "degraded", "standby"]
    problems: tuple[str, ...]
    hub: Literal["up", "down"] | None  # None when the dataset is a folder
    last_pass: str | None  # ISO 8601
    queued: int
    queue_age_seconds: int
    held: int  # submissions that wait for the operator
    importing: bool = False
    not_imported: tuple[str, ...] = ()  # released judges, or whole sources, each with its reason


@dataclass(frozen=True)
class _Failure:
    message: str
    is_damage: bool  # so the Hub itself answers
    backoff: float = 1
    retry_at: float = 0


class JobMonitor:
    """Remembers the last failure of each job, until that job succeeds."""

    def __init__(self, home: Home, dataset: Dataset) -> None:
        self._home = home
        self._dataset = dataset
        self._failures: dict[str, _Failure] = {}

    def run(self, name: str, job: Callable[[], bool]) -> None:
        """Skips a job that is backing off. `job` returns False if nothing was due, which does not count as success."""
        previous = self._failures.get(name)
        if previous and time.monotonic() < previous.retry_at:
            return
        try:
            if job():
                self._failures.pop(name, None)
        except Exception as error:
            expected = isinstance(error, UnavailableError | InputError)
            message = str(error) if expected else f"The {name} job failed ({type(error).__name__}); see the log."
            if is_disk_full(error):
                expected, message = True, NO_ROOM
            elif is_corruption(error):
                expected, message = True, DATABASE_DAMAGED
            if previous is None or previous.message != message:
                log.warning("%s", message, exc_info=not expected)
            backoff = min(2 * previous.backoff, MAX_BACKOFF_SECONDS) if previous else 1
            retry_at = time.monotonic() + min(backoff, self._home.settings.interval)
            self._failures[name] = _Failure(message, isinstance(error, DamagedError), backoff, retry_at)

    def record_failure(self, name: str, error: UnavailableError) -> None:
        """For a failure before the job's first run, which goes ahead at once."""
        self._failures[name] = _Failure(str(error), isinstance(error, DamagedError))

    @property
    def is_degraded(self) -> bool:
        return bool(self._failures)

    def health(self, other_problems: tuple[str, ...] = ()) -> Health:
        failures = self._failures.copy().values()  # jobs change it meanwhile
        problems = (*dict.fromkeys(failure.message for failure in failures), *self._damage(), *other_problems)
        hub_answers = all(failure.is_damage or failure.message in (NO_ROOM, DATABASE_DAMAGED) for failure in failures)
        hub: Literal["up", "down"] = "up" if hub_answers else "down"
        status: Literal["ok", "degraded", "standby"] = "degraded" if problems else "ok"
        if self._home.standby:
            status = "standby"
            problems = (STANDBY, *problems)
        backlog = self._home.queue.backlog()
        last_pass = self._home.queue.facts().last_pass
        return Health(
            status=status,
            problems=problems,
            hub=hub if self._home.settings.dataset else None,
            last_pass=datetime.fromtimestamp(last_pass, UTC).isoformat(timespec="seconds") if last_pass else None,
            queued=backlog.size,
            queue_age_seconds=round(time.time() - backlog.oldest) if backlog.oldest else 0,
            held=self._home.queue.count("held"),
        )

    def notices(self) -> tuple[str, ...]:
        """The health in a visitor's words."""
        if self._home.standby:
            return (STANDBY,)
        messages = {failure.message for failure in self._failures.copy().values()}
        if NO_ROOM in messages:
            return (NO_ROOM_NOTICE,)
        if messages & {DATABASE_DAMAGED, DATABASE_GONE}:
            return (NO_QUEUE_NOTICE,)
        if self.is_degraded:
            return (DEGRADED,)
        stored = self._dataset.snapshot.stored
        return (DAMAGED,) if any(stored[name].unread for name in self._home.benchmarks if name in stored) else ()

    def _damage(self) -> list[str]:
        snapshot, found = self._dataset.snapshot, []
        readable = snapshot.loaded and not snapshot.manifest_lost
        if readable and (paths := self._dataset.integrity.damaged_files(snapshot, self._home.benchmarks)):
            found.append(f"Missing or damaged in the dataset: {listed(sorted(paths), len(paths), most=3)}.")
        if lost := sum(submission.loss == "open" for submission in self._home.queue.lost()):
            found.append(f"The dataset has lost the rows of {counted(lost, 'published submission')}.")
        return [f"{problem} Restore from a backup, or run `judgeboard verify --repair`." for problem in found]
