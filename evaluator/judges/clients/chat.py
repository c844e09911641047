"""The chat completions API: the request, and how a completion becomes a stored reply. Batch files use it too."""

import json
import logging
import re
from dataclasses import dataclass
from typing import Any

from evaluator.core.names import MAX_NAME_LENGTH, clean
from evaluator.core.options import option
from evaluator.core.provenance import served_name
from evaluator.core.scores import Cause
from evaluator.judges.clients.provider_errors import NO_LOGPROBS, NO_ROUTE, classify_embedded
from evaluator.judges.config import Endpoint, FromFile
from evaluator.judges.failures import CallError, Failure
from evaluator.judges.prices import Billing, billing_of
from evaluator.judges.replies.reply import Reply, after_reasoning
from evaluator.judges.replies.verdicts import Reading, read_reply, read_token_probabilities

log = logging.getLogger(__name__)

NOT_JSON = (
    "The reply is not what this API sends, but perhaps a web page. Check the base URL, which usually ends in /v1."
)
NO_LOGPROBS_WHILE_REASONING = (
    "This model gives no log-probabilities (logprobs) while it reasons. "
    f"Set {option('reasoning_effort', 'none')}, or use numeric or likert."
)
# Otherwise OpenRouter may drop settings, and send the texts to providers that train on them.
ROUTING = {"openrouter.ai": {"provider": {"require_parameters": True, "data_collection": "deny"}}}
LOWEST_TOKEN_LIMIT = 16  # for the models that refuse a limit of one
_RAN_OUT = re.compile(r"length|max_\w{0,20}tokens", re.I)
_TOKEN_LIMIT = re.compile(r"max_\w{0,20}tokens")
_EFFORT = re.compile(r"reasoning[_. ]effort")
_REFUSED = re.compile(r"content_filter|refusal|safety|recitation|prohibited", re.I)
_BROKE_OFF = ("error", "abort", "insufficient_system_resource")
Body = dict[str, Any]
CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Completion:
    content: str
    reasoning: str
    ran_out: bool
    refused: bool
    top_tokens: list[tuple[str, float]]
    prompt_tokens: int | None
    completion_tokens: int | None
    model: str
    billing: Billing
    fingerprint: str = ""


class ChatRequests:
    """Builds request bodies, and drops those of our own parameters that a server rejects."""

    def __init__(self, endpoint: Endpoint, token_limit: int, limit_name: str = "max_tokens") -> None:
        # Ollama reads only max_tokens, so that comes first; a server that refuses it says so.
        self.sent: dict[str, str | float | int] = {endpoint.file.limit_name or limit_name: token_limit}
        self.sent |= endpoint.request_settings()
        if endpoint.file.top_logprobs:
            self.sent["top_logprobs"] = endpoint.file.top_logprobs
        self._endpoint = endpoint
        self._may_turn_reasoning_off = not (
            endpoint.reasoning_effort or "reasoning_effort" in endpoint.ignored_settings
        )
        self._routing = ROUTING.get(endpoint.host, {})
        for name in endpoint.ignored_settings:
            if getattr(endpoint, name) is not None:
                log.warning("%s ignores %s, so it is neither sent nor recorded.", endpoint.host, option(name))

    def body(self, prompt: str, *, logprobs: bool = False) -> Body:
        body: Body = {"model": self._endpoint.model, "messages": [{"role": "user", "content": prompt}]}
        body |= self._routing
        return body | ({"logprobs": True, "top_logprobs": 20} if logprobs else {}) | self.sent

    def adapt(self, body: Body, complaint: str) -> bool:
        """Changes later requests to suit the server's error, and returns whether it did. Each change is made once."""
        complaint = complaint.lower()
        limit_name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        we_set_effort = "reasoning_effort" in body and not self._endpoint.reasoning_effort
        if (
            "max_tokens" in body
            and "max_tokens" in complaint
            and re.search("max_completion_tokens|support|unknown", complaint)
        ):
            self.sent.pop("max_tokens", None)
            self.sent["max_completion_tokens"] = body["max_tokens"]
        elif "logprobs" in body and body[limit_name] < LOWEST_TOKEN_LIMIT and _TOKEN_LIMIT.search(complaint):
            self.sent[limit_name] = LOWEST_TOKEN_LIMIT
            self._turn_reasoning_off()
        elif we_set_effort and _EFFORT.search(complaint) and "logprob" not in complaint:
            self.sent.pop("reasoning_effort", None)
            self._may_turn_reasoning_off = False
        elif "temperature" in body and "temperature" in complaint:
            if self._endpoint.temperature_given:
                raise CallError(
                    Failure.FATAL,
                    f"The endpoint rejects a temperature of {body['temperature']:g} for this model. "
                    f"Leave out {option('temperature')} to use the model's own, or give one that it accepts."
                    + (
                        " In a judge file, `temperature: null` sends none." if self._endpoint.file != FromFile() else ""
                    ),
                )
            self.sent.pop("temperature", None)
        elif body.get("top_logprobs", 0) > 5 and re.search("top_logprobs|top_n_tokens", complaint):
            self.sent["top_logprobs"] = 5
        elif "logprobs" in body and "logprob" in complaint:
            # GPT-5 gives log-probabilities only while it does not reason.
            if "reasoning_effort" in body or not self._may_turn_reasoning_off:
                reasons = self._endpoint.reasoning_effort not in (None, "none")
                raise CallError(Failure.FATAL, NO_LOGPROBS_WHILE_REASONING if reasons else NO_LOGPROBS)
            self._turn_reasoning_off()
        elif "temperature" in body and NO_ROUTE in complaint and not self._endpoint.temperature_given:
            self.sent.pop("temperature", None)  # OpenRouter does not say which parameter it means
        else:
            return False
        return True

    def _turn_reasoning_off(self) -> None:
        if self._may_turn_reasoning_off:
            self.sent["reasoning_effort"] = "none"


def read_completion(reply: Any) -> Completion:
    """Raises a CallError for a reply that broke off or is empty, with the tokens that it cost."""
    prompt_tokens, completion_tokens = tokens_of(reply)
    try:
        choice = reply["choices"][0]
        finish = str(choice.get("finish_reason"))
        message = choice.get("message") or {}
        completion = Completion(
            content=_text(message.get("content")),
            reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
            ran_out=bool(_RAN_OUT.search(finish)),
            refused=bool(message.get("refusal") or _REFUSED.search(finish)),
            top_tokens=_top_tokens(choice.get("logprobs") or {}),
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            model=served_name(reply),
            billing=billing_of(reply),
            fingerprint=clean(str(reply.get("system_fingerprint") or "")[:MAX_NAME_LENGTH]),
        )
    except (LookupError, TypeError, AttributeError, ValueError):
        error = CallError(Failure.UNREACHED, NOT_JSON)
        model_ran = prompt_tokens or (isinstance(reply, dict) and "choices" in reply)
        raise (error.billed(prompt_tokens, completion_tokens) if model_ran else error) from None
    said_something = completion.content.strip() or completion.reasoning or completion.top_tokens
    if choice.get("error") or finish in _BROKE_OFF:
        error = classify_embedded(choice.get("error") or "The reply broke off.")
    elif not (said_something or completion.ran_out or completion.refused):
        error = CallError(Failure.EMPTY, "The reply is empty.")
    else:
        return completion
    raise error.billed(prompt_tokens, completion_tokens, completion.billing)


def tokens_of(reply: object) -> tuple[int | None, int | None]:
    """The prompt and completion tokens that a reply reports.

    Some providers bill reasoning outside `completion_tokens`, and show it only in the total.
    """
    usage = reply.get("usage") if isinstance(reply, dict) else None
    if not isinstance(usage, dict):
        return None, None
    prompt, written, total = (_count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    return prompt, max(written or 0, total - prompt if total and prompt else 0) or None


def _count(reported: object) -> int | None:
    return reported if isinstance(reported, int) and 0 < reported < 10**9 else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return content.encode(errors="replace").decode() if isinstance(content, str) else str(content or "")


def _top_tokens(logprobs: Any) -> list[tuple[str, float]]:
    """The likeliest first tokens. Some servers give them as a map, as the older completions API did."""
    if logprobs.get("content"):
        top = [(each["token"], each["logprob"]) for each in logprobs["content"][0]["top_logprobs"]]
    else:
        top = list((logprobs.get("top_logprobs") or [{}])[0].items())
    return [(str(token), float(logprob)) for token, logprob in top if logprob is not None]


def reply_of(prompt: str, completion: Completion, reading: Reading, raw: str | None = None) -> Reply:
    """Token counts that the server does not give are estimated, so that a budget still binds."""
    written = completion.reasoning + completion.content
    return Reply(
        *reading,
        raw=completion.content if raw is None else raw,
        prompt_tokens=completion.prompt_tokens or len(prompt) // CHARACTERS_PER_TOKEN,
        completion_tokens=completion.completion_tokens or len(written) // CHARACTERS_PER_TOKEN,
        # No tokenizer makes fewer tokens than words.
        cut=completion.prompt_tokens is not None and completion.prompt_tokens < 0.75 * len(prompt.split()),
        estimated=completion.prompt_tokens is None,
        model=completion.model,
        billing=completion.billing,
        fingerprint=completion.fingerprint,
    )


def judged(realization: str, prompt: str, completion: Completion) -> Reply:
    if completion.refused:
        return reply_of(prompt, completion, (None, Cause.REFUSED))
    if realization == "token_probs":
        if not completion.top_tokens:
            raise CallError(Failure.REJECTED, NO_LOGPROBS).billed(
                completion.prompt_tokens, completion.completion_tokens
            )
        top = completion.top_tokens
        return reply_of(prompt, completion, read_token_probabilities(top), json.dumps(top))
    if not completion.content.strip() and not completion.ran_out:
        return reply_of(prompt, completion, (None, Cause.ONLY_REASONING), completion.reasoning)
    return reply_of(prompt, completion, read_reply(realization, completion.content, ran_out=completion.ran_out))


def reason_in(raw: str) -> str:
    """What a judge said after any reasoning, without the control characters that a table cannot hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f]", "", after_reasoning(raw) or "").strip()


def read_stored(realization: str, raw: str) -> Reading:
    """What `judged` would now read from the raw text of a whole reply."""
    if realization == "token_probs":
        return read_token_probabilities(json.loads(raw))
    return read_reply(realization, raw) if raw.strip() else (None, Cause.EMPTY_REPLY)
