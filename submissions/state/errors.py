"""Refusals beyond bad input, each with its HTTP status."""

import time
from collections.abc import Callable
from typing import TypeVar

from evaluator.core.errors import InputError

Outcome = TypeVar("Outcome")
CONFLICT_RETRIES = 3


class RefusalError(InputError):
    def __init__(self, status: int, *problems: str) -> None:
        super().__init__(*problems)
        self.status = status


class UnavailableError(Exception):
    """A repo cannot be read or written just now. Nothing is lost, and a later pass tries again."""


class ConflictError(UnavailableError):
    """Someone else committed first."""


def retrying_conflicts(step: Callable[[], Outcome], pause: float = 0) -> Outcome:
    """`step` must read the repo again before it commits."""
    for _ in range(CONFLICT_RETRIES):
        try:
            return step()
        except ConflictError:
            time.sleep(pause)
    return step()
