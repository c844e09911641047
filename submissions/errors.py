"""Refusals beyond bad input, each with its HTTP status."""

from evaluator.errors import InputError


class RefusalError(InputError):
    def __init__(self, status: int, *problems: str) -> None:
        super().__init__(*problems)
        self.status = status


class UnavailableError(Exception):
    """A repo cannot be read or written just now. Nothing is lost, and a later pass tries again."""


class ConflictError(UnavailableError):
    """Someone else committed first."""
