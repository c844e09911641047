"""Sorts the errors that providers send by what to do about them."""

import json
import re
from collections.abc import Mapping

from evaluator.core.names import clean
from evaluator.core.options import option
from evaluator.core.retry_after import retry_after
from evaluator.judges.failures import KEY_REFUSED, CallError, Failure

MAX_WAIT_SECONDS = 300.0
GATEWAY_TIMEOUTS = (504, 524)  # the model behind the gateway may have finished the call
NO_LOGPROBS = "This model gives no log-probabilities (logprobs). Use numeric or likert."
CHECK_MODEL_AND_URL = "Check the model's name, and the base URL, which usually ends in /v1 (/openai/v1 on Azure)."
NO_ROUTE = "can handle the requested parameters"  # OpenRouter's 404 under require_parameters
# A stranger's server writes what these patterns search, so every repeat is bounded or never gives back.
_MESSAGE = re.compile(r'"(?:message|error|detail)"\s{0,99}:\s{0,99}"((?:[^"\\]|\\.){0,2000}+)')
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|(prompt|input) is too long"
    r"|too many (input )?tokens|must have less than \d{1,9} tokens|tokens \+ .max_new_tokens|longer than the model"
    r"|input token count",
    re.I,
)
_OUT_OF_TOKENS = re.compile(r"could not finish the message|output limit was reached", re.I)
_QUOTA = re.compile(
    r"insufficient_quota|insufficient (balance|credit)|credit balance|billing_hard_limit|key limit exceeded"
    r"|RequestsPerDay",
    re.I,
)
_SPEND_LIMIT = re.compile(r"reached your specified (\w{1,20} )?API usage limit", re.I)
_NO_SUCH_MODEL = re.compile(r"model_not_found|model .{0,200}(does not exist|not found)", re.I)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|content management policy|was flagged", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)", re.I)
_CONTEXT = re.compile(r"(?:context length (?:is|of)(?: only)?|must be <=) (\d{1,9})", re.I)
_ASKED_FOR = re.compile(
    r"tokens\W{1,9}is too large: (\d{1,9})|(\d{1,9}) (?:in the (?:completion|output)|output tokens|.max_new_tokens)",
    re.I,
)
_WAIT = re.compile(
    r'(?:"retryDelay":\s{0,99}"|(?:retry|try again) (?:in|after) )(?:(\d{1,9})m)?(\d{1,9}(?:\.\d{1,20})?) ?(ms|s)', re.I
)


def classify(status: int, body: str, headers: Mapping[str, str], cure: str | None = None) -> CallError:
    """Turns an HTTP error into a CallError. `body` must have the key removed, and `cure` replaces the advice."""
    return _classify(status, f"HTTP {status}", body, headers, cure)


def classify_embedded(error: object) -> CallError:
    """An error that came inside a successful reply, perhaps with a status as its code. The key must be removed."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    body = json.dumps({"error": error})
    if re.fullmatch(r"[45]\d\d", code):
        return classify(int(code), body, {})
    return _classify(429 if "rate_limit" in code else 502, "its reply is an error", body, {}, None)


def _classify(status: int, label: str, body: str, headers: Mapping[str, str], cure: str | None) -> CallError:
    body = body[:20_000]
    message = _MESSAGE.search(body)
    said = label + (f": {clean(message[1])[:300]}" if message else "")
    wait = retry_after(headers)
    wait = _wait_in_body(body) if wait is None else min(wait, MAX_WAIT_SECONDS)
    if _SPEND_LIMIT.search(body):
        return CallError(Failure.QUOTA, f"The account has reached its spend limit ({said}). Raise it, then resume.")
    if _QUOTA.search(body) or (status == 402 and wait is None):
        return CallError(Failure.QUOTA, f"The account is out of quota ({said}). Add credit, then resume.")
    if status == 429 and "request too large" in body.lower():  # larger than a whole minute's allowance
        return CallError(Failure.TOO_LONG, said)
    if status in (402, 429):
        slow_down = f"Wait and try again with a lower {option('concurrency')}, or have the provider raise the limit."
        return CallError(Failure.RATE_LIMIT, f"The endpoint limits the rate ({said}). {slow_down}", wait)
    if _limit_is_too_large(body):
        lower = f"Lower {option('max_tokens')}."
        return CallError(Failure.FATAL, f"The token limit is more than this model has room for ({said}). {lower}")
    if status == 413 or _TOO_LONG.search(body):
        return CallError(Failure.TOO_LONG, said)
    if _OUT_OF_TOKENS.search(body):
        return CallError(Failure.OUT_OF_TOKENS, said, detail=body)
    if _FILTERED.search(body) or (status == 403 and "moderation" in body):
        return CallError(Failure.FILTERED, said)
    if status >= 500 or status in (408, 409, 425):
        return CallError(
            Failure.TRANSIENT, f"The endpoint failed ({said}).", wait, may_be_billed=status in GATEWAY_TIMEOUTS
        )
    if status == 403 and "logprob" in body:
        return CallError(Failure.FATAL, NO_LOGPROBS, detail=body)
    if status == 404 and NO_ROUTE in body:
        cure = f"Leave out {option('temperature')} or {option('reasoning_effort')}, or use numeric or likert."
        return CallError(Failure.FATAL, f"No provider of this model takes these settings ({said}). {cure}", detail=body)
    if status == 404 and "data policy" in body:
        cure = "Texts go only to providers that do not collect them, so choose another model."
        return CallError(Failure.FATAL, f"No provider of this model keeps texts private ({said}). {cure}")
    if reason := _wrong_setting(status, body, said, cure):
        is_the_key = status == 401 or _BAD_KEY.search(body)  # a 403 may be about one model only
        return CallError(Failure.FATAL, reason, fault=KEY_REFUSED if is_the_key else None)
    cure = cure or "Check the model and settings."
    return CallError(Failure.REJECTED, f"The endpoint rejected the request ({said}). {cure}", detail=body)


def _wrong_setting(status: int, body: str, said: str, cure: str | None) -> str | None:
    if status in (401, 403) or _BAD_KEY.search(body):  # the body is left out, since it may quote part of the key
        return f"The endpoint refused the key (HTTP {status}). Check it, and its access to the model."
    if status in (404, 405):
        if not cure or _NO_SUCH_MODEL.search(body):
            cure = CHECK_MODEL_AND_URL
        return f"The endpoint has no such model or path ({said}). {cure}"
    if 300 <= status < 400:
        return f"The endpoint redirects (HTTP {status}), which is never followed. Give the final URL."
    return None


def _limit_is_too_large(body: str) -> bool:
    """When prompt and reply do not fit together, the limit is to blame if it takes most of the context."""
    if not (asked := _ASKED_FOR.search(body)):
        return False
    if context := _CONTEXT.search(body):
        return int(asked[1] or asked[2]) > int(context[1]) / 2
    return bool(asked[1])


def _wait_in_body(body: str) -> float | None:
    if not (told := _WAIT.search(body)):
        return None
    minutes, amount, unit = told.groups("0")
    return min(MAX_WAIT_SECONDS, 60 * float(minutes) + float(amount) / (1000 if unit.lower() == "ms" else 1))
