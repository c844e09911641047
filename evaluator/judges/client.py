"""Calls an OpenAI-compatible server, and turns every way of failing into a CallError without the key in it."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp
import httpx2
import openai

from evaluator.core.errors import InputError
from evaluator.judges.addresses import AddressGuard
from evaluator.judges.config import Endpoint, check_key
from evaluator.judges.failures import CallError, Failure, classify
from evaluator.judges.transport import GuardedTransport, ReplyTooLargeError

NOT_JSON = (
    "The reply is not what this API sends, but perhaps a web page. Check the base URL, which usually ends in /v1."
)


@dataclass(frozen=True)
class Completion:
    content: str
    finish_reason: str
    refused: bool
    top_tokens: list[tuple[str, float]] | None
    prompt_tokens: int | None
    completion_tokens: int | None


class Client:
    """Make it inside the event loop that uses it."""

    def __init__(self, endpoint: Endpoint, key: str, guard: AddressGuard | None, token_limit: int) -> None:
        self._endpoint, self._key = endpoint, check_key(key)
        transport = GuardedTransport(endpoint.base_url or "", self._key, endpoint.timeout, guard)
        self._openai = openai.AsyncOpenAI(
            api_key="set-by-the-transport",
            base_url=endpoint.base_url,
            max_retries=0,
            http_client=httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=False),
        )
        # Ollama reads only max_tokens, so that comes first; a server that refuses it says so.
        settings = {
            "max_tokens": token_limit,
            "temperature": endpoint.temperature,
            "reasoning_effort": endpoint.reasoning_effort,
        }
        self.sent: dict[str, str | float | int] = {name: value for name, value in settings.items() if value is not None}
        self._top_logprobs = 20

    async def close(self) -> None:
        await self._openai.close()

    def without_key(self, text: str) -> str:
        # A placeholder such as "x" is no secret, and removing it would garble every reply.
        if len(self._key) >= 6:
            for form in {
                self._key,
                quote(self._key, safe=""),
                json.dumps(self._key)[1:-1],
                self._key.replace("/", "\\/"),
            }:
                text = text.replace(form, "[key]")
        return text

    async def post(self, url: str, body: dict[str, Any]) -> Any:
        # The typed methods spend more time checking a request than sending it, which caps the rate.
        try:
            reply = await self._openai.post(url, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            raise classify(error.status_code, self.without_key(error.response.text), error.response.headers) from None
        except (openai.APIConnectionError, aiohttp.ClientError, TimeoutError, ReplyTooLargeError, InputError) as error:
            raise self._unreached((error.__cause__ if isinstance(error, openai.APIError) else None) or error) from None
        try:
            parsed = json.loads(reply.content)
        except (ValueError, RecursionError):
            raise CallError(Failure.TRANSIENT, NOT_JSON) from None
        if isinstance(parsed, dict) and parsed.get("error"):  # some gateways put errors in a 200
            raise classify(502, self.without_key(reply.text), {})
        return parsed

    async def complete(self, prompt: str, *, logprobs: bool = False) -> Completion:
        while True:
            body: dict[str, Any] = {"model": self._endpoint.model, "messages": [{"role": "user", "content": prompt}]}
            body |= self.sent | ({"logprobs": True, "top_logprobs": self._top_logprobs} if logprobs else {})
            try:
                return self._completion(await self.post("/chat/completions", body))
            except CallError as error:
                if error.failure is not Failure.REJECTED or not self._adapt(body, error.detail.lower()):
                    raise

    def _adapt(self, body: dict[str, Any], complaint: str) -> bool:
        """Gives up a setting that the server refuses. Each change is made once, so this ends."""
        if (
            "max_tokens" in body
            and "max_tokens" in complaint
            and re.search("max_completion_tokens|support|unknown", complaint)
        ):
            self.sent.pop("max_tokens", None)
            self.sent["max_completion_tokens"] = body["max_tokens"]
        elif "temperature" in body and "temperature" in complaint:
            self.sent.pop("temperature", None)
        elif body.get("top_logprobs", 0) > 5 and re.search("top_logprobs|top_n_tokens", complaint):
            self._top_logprobs = 5
        elif "logprobs" in body and "logprob" in complaint:
            raise CallError(Failure.FATAL, "The endpoint refuses log-probabilities (logprobs). Use numeric or likert.")
        else:
            return False
        return True

    def _completion(self, reply: Any) -> Completion:
        try:
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            content = choice["message"].get("content") or ""
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            tokens = (choice.get("logprobs") or {}).get("content")
            top = (
                [
                    (str(each["token"]), float(each["logprob"]))
                    for each in tokens[0]["top_logprobs"]
                    if each["logprob"] is not None
                ]
                if tokens
                else None
            )
            return Completion(
                self.without_key(content).encode(errors="replace").decode(),
                str(choice.get("finish_reason")),
                bool(choice["message"].get("refusal")) or choice.get("finish_reason") == "content_filter",
                top,
                token_count(usage.get("prompt_tokens")),
                token_count(usage.get("completion_tokens")),
            )
        except (LookupError, TypeError, AttributeError, ValueError):
            raise CallError(Failure.TRANSIENT, NOT_JSON) from None

    def _unreached(self, error: BaseException) -> CallError:
        if isinstance(error, InputError):
            return CallError(Failure.TRANSIENT, str(error))
        if isinstance(error, ReplyTooLargeError):
            return CallError(Failure.REJECTED, "The reply is over 2 MB. Lower the token limit, or check the base URL.")
        if isinstance(error, aiohttp.ClientSSLError):
            return CallError(
                Failure.FATAL, "The endpoint's TLS certificate or handshake is not valid. Check the base URL."
            )
        if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError):
            return CallError(
                Failure.TRANSIENT, f"No reply came within {self._endpoint.timeout:g} s. Raise the timeout."
            )
        return CallError(
            Failure.TRANSIENT, "Could not connect to the endpoint. Check the base URL, and that the server is up."
        )


def token_count(reported: object) -> int | None:
    return reported if isinstance(reported, int) and 0 < reported < 10**9 else None
