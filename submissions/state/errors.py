"""What can go wrong beyond bad input."""

from evaluator.core.errors import InputError


class RefusalError(InputError):
    """A request that the board turns down, with the HTTP status to answer with."""

    def __init__(self, status: int, *problems: str) -> None:
        super().__init__(*problems)
        self.status = status


class UnavailableError(Exception):
    """A repo cannot be read or written just now. Nothing is lost, and a later pass tries again."""


class ConflictError(UnavailableError):
    """Someone else committed first."""
