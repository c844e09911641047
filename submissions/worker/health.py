"""Runs the worker's jobs with a backoff after failures, and reports those failures as the board's health."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from evaluator.core.errors import InputError
from submissions.state.errors import UnavailableError
from submissions.state.home import STANDBY, Home

log = logging.getLogger(__name__)

DEGRADED = "The dataset cannot be reached just now, so this table may be incomplete. Submissions are still accepted."
MAX_BACKOFF_SECONDS = 256


class Health(BaseModel, frozen=True):
    """The body of `/healthz`."""

    status: Literal["ok", "degraded", "standby"]
    problems: tuple[str, ...]
    hub: Literal["up", "down"] | None  # None when the dataset is a folder
    last_pass: str | None  # ISO 8601
    queued: int
    queue_age_seconds: int
    importing: bool = False
    not_imported: tuple[str, ...] = ()  # released judges, or whole sources, each with its reason


@dataclass(frozen=True)
class _Failure:
    message: str
    backoff: float = 1
    retry_at: float = 0


class JobMonitor:
    """Remembers the last failure of each job, until that job succeeds."""

    def __init__(self, home: Home) -> None:
        self._home = home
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
            if previous is None or previous.message != message:
                log.warning("%s", message, exc_info=not expected)
            backoff = min(2 * previous.backoff, MAX_BACKOFF_SECONDS) if previous else 1
            retry_at = time.monotonic() + min(backoff, self._home.settings.interval)
            self._failures[name] = _Failure(message, backoff, retry_at)

    def record_failure(self, name: str, error: UnavailableError) -> None:
        """For a failure before the job's first run, which goes ahead at once."""
        self._failures[name] = _Failure(str(error))

    @property
    def is_degraded(self) -> bool:
        return bool(self._failures)

    def health(self) -> Health:
        messages = [failure.message for failure in self._failures.copy().values()]  # jobs change it meanwhile
        problems = tuple(dict.fromkeys(messages))
        hub: Literal["up", "down"] = "down" if problems else "up"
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
        )

    def notices(self) -> tuple[str, ...]:
        """The health in a visitor's words."""
        if self._home.standby:
            return (STANDBY,)
        return (DEGRADED,) if self.is_degraded else ()
