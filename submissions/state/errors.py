"""What can go wrong beyond bad input."""

from pathlib import Path

from evaluator.core.errors import InputError

RETRY_AFTER_SECONDS = 30
DATABASE_GONE = "The board's database was deleted or replaced while it ran, so it needs a restart."
DATABASE_DAMAGED = "The board's database is damaged. Its operator must stop it, and run `judgeboard verify --repair`."


class RefusalError(InputError):
    """A request that the board turns down, with the HTTP status to answer with."""

    def __init__(self, status: int, *problems: str) -> None:
        super().__init__(*problems)
        self.status = status

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """So that it can come from a worker process."""
        return type(self), (self.status, *self.problems)


class DamagedQueueError(InputError):
    """The board cannot start on this database."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The board's database {path} is damaged. Restore it from a backup, or run `judgeboard verify --repair`, "
            "which keeps what can be read of it. Published rows are not affected."
        )
        self.path = path


class UnavailableError(Exception):
    """A repo cannot be read or written just now. Nothing is lost, and a later pass tries again."""

    retry_after = RETRY_AFTER_SECONDS  # what a route tells its client


class DamagedError(UnavailableError):
    """A stored file is missing or damaged. Only what depends on it waits."""


class ConflictError(UnavailableError):
    """Someone else committed first."""
