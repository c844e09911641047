"""Sorts what goes wrong with a call by what to do about it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from evaluator.core.names import clean

MAX_WAIT_SECONDS = 300.0
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|(prompt|input) is too long"
    r"|too many (input )?tokens"
    r"|must have less than \d+ tokens|tokens \+ .max_new_tokens|longer than the model|input token count",
    re.I,
)
_QUOTA = re.compile(r"insufficient_quota|insufficient (balance|credit)|credit balance|billing_hard_limit", re.I)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|content management policy", re.I)


class Failure(Enum):
    RATE_LIMIT = auto()  # wait as told, and slow down
    TRANSIENT = auto()  # try again
    TOO_LONG = auto()  # this cell is unscored
    FILTERED = auto()  # so is this one
    REJECTED = auto()  # the same request would fail again
    QUOTA = auto()  # pause the run
    FATAL = auto()  # no call can work


# What anyone may be told. An endpoint's own words can hold its URL or an account, and are for the run's owner.
FAULTS = {
    Failure.RATE_LIMIT: "The endpoint kept limiting the rate.",
    Failure.QUOTA: "The endpoint's account is out of quota.",
    Failure.FATAL: "The endpoint refused the key or the settings.",
    Failure.REJECTED: "The endpoint rejected the requests.",
}
CALLS_FAILED = "The endpoint's calls failed."


class CallError(Exception):
    def __init__(self, failure: Failure, message: str, wait: float | None = None, detail: str = "") -> None:
        super().__init__(message)
        self.failure, self.wait, self.detail = failure, wait, detail
        self.fault = FAULTS.get(failure, CALLS_FAILED)


class RunStoppedError(Exception):
    """A run ended early, with every judged cell kept. `failed` means that repeating it unchanged cannot help."""

    def __init__(self, reason: str, *, failed: bool = False, fault: str = CALLS_FAILED) -> None:
        super().__init__(reason)
        self.fault = fault  # the kind of fault, without the endpoint's words
        self.failed = failed


def classify(status: int, body: str, headers: Mapping[str, str]) -> CallError:
    """`body` must already have the key removed."""
    message = re.search(r'"(?:message|error|detail)"\s*:\s*"((?:[^"\\]|\\.)*)"', body[:5000])
    said = f"HTTP {status}" + (f": {clean(message[1])[:300]}" if message else "")
    if status == 402 or _QUOTA.search(body):
        return CallError(Failure.QUOTA, f"The account is out of quota ({said}). Add credit, then resume.")
    if status == 429:
        return CallError(Failure.RATE_LIMIT, f"The endpoint limits the rate ({said}).", _retry_after(headers))
    if status == 413 or _TOO_LONG.search(body):
        return CallError(Failure.TOO_LONG, said)
    if _FILTERED.search(body):
        return CallError(Failure.FILTERED, said)
    if status in (401, 403):  # the body is left out, since it may quote part of the key
        return CallError(
            Failure.FATAL, f"The endpoint refused the key (HTTP {status}). Check it, and its access to the model."
        )
    if status in (404, 405):
        cure = "Check the model's name, and the base URL, which usually ends in /v1."
        return CallError(Failure.FATAL, f"The endpoint has no such model or path ({said}). {cure}")
    if 300 <= status < 400:
        return CallError(
            Failure.FATAL, f"The endpoint redirects (HTTP {status}), which is never followed. Give the final URL."
        )
    if status >= 500 or status in (408, 409, 425):
        return CallError(Failure.TRANSIENT, f"The endpoint failed ({said}).", _retry_after(headers))
    return CallError(
        Failure.REJECTED, f"The endpoint rejected the request ({said}). Check the model and settings.", detail=body
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    told = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif re.fullmatch(r"[-\d. ]+", told):
            seconds = float(told)
        else:
            seconds = parsedate_to_datetime(told).timestamp() - time.time()
        return min(MAX_WAIT_SECONDS, max(0.0, seconds))
    return None
