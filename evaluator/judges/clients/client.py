"""Calls an OpenAI-compatible server, and turns every way of failing into a CallError without the key in it."""

import json
from collections.abc import Awaitable
from typing import Any
from urllib.parse import quote

import aiohttp
import httpx2
import openai

from evaluator.core.errors import InputError
from evaluator.core.options import option
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.clients.chat import NOT_JSON, ChatRequests, Completion, read_completion, tokens_of
from evaluator.judges.clients.provider_errors import GATEWAY_TIMEOUTS, classify, classify_embedded
from evaluator.judges.clients.transport import GuardedTransport, Proxy, ReplyTooLargeError
from evaluator.judges.config import Endpoint, check_key
from evaluator.judges.failures import CallError, Failure
from evaluator.judges.prices import billing_of

PROXY_STATUSES = (403, 407, 502, 503, 504)  # what a proxy may answer in the endpoint's place


class _WithoutHeaders(openai.AsyncOpenAI):
    """The transport sends only its own headers, and building the usual ones is much of the work of a call."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {}


_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class Client:
    """An HTTP client for one endpoint. Create it inside the event loop that uses it."""

    def __init__(self, endpoint: Endpoint, key: str, guard: AddressGuard | None, token_limit: int) -> None:
        self._key, self._endpoint, timeout = check_key(key), endpoint, endpoint.seconds_to_wait(token_limit)
        self._transport = transport = GuardedTransport(endpoint.base_url or "", self._key, timeout, guard)
        self._proxy, self._is_guarded = transport.proxy, guard is not None
        http_client = httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=False)
        http_client.headers.clear()
        self._openai = _WithoutHeaders(
            api_key="set-by-the-transport",
            base_url=endpoint.base_url,
            max_retries=0,
            http_client=http_client,
        )
        self._chat_url = f"{endpoint.base_url}/chat/completions"  # in full, which spares each call a join
        self.requests = ChatRequests(endpoint, token_limit)

    async def close(self) -> None:
        await self._openai.close()

    async def post(self, url: str, body: dict[str, Any], cure: str | None = None) -> Any:
        """Sends one request. `cure` replaces the default advice in the error for a bad request."""
        # The typed methods spend more time checking a request than sending it, which caps the rate.
        return await self._read(self._openai.post(url, body=body, cast_to=httpx2.Response), cure)

    async def get(self, url: str, max_bytes: int) -> Any:
        self._transport.max_bytes = max_bytes
        return await self._read(self._openai.get(url, cast_to=httpx2.Response), None)

    async def _read(self, request: Awaitable[httpx2.Response], cure: str | None) -> Any:
        try:
            reply = await request
        except openai.APIStatusError as error:
            raise self._refused(error.response, cure) from None
        except (openai.APIConnectionError, aiohttp.ClientError, TimeoutError, ReplyTooLargeError, InputError) as error:
            raise self._unreached((error.__cause__ if isinstance(error, openai.APIError) else None) or error) from None
        try:
            parsed = json.loads(_without(reply.text, self._key, "[key]"))
        except (ValueError, RecursionError):
            raise CallError(Failure.UNREACHED, NOT_JSON) from None
        if isinstance(parsed, dict) and parsed.get("error"):  # some gateways put errors in a 200
            embedded = classify_embedded(parsed["error"])
            raise embedded.billed(*tokens, billing_of(parsed)) if any(tokens := tokens_of(parsed)) else embedded
        return parsed

    async def complete(self, prompt: str, *, logprobs: bool = False, token_limit: int | None = None) -> Completion:
        """A `token_limit` takes the place of the client's own. The highest one that was answered counts as sent."""
        if token_limit:
            self._transport.timeout = max(self._transport.timeout, self._endpoint.seconds_to_wait(token_limit))
        while True:
            body = self.requests.body(prompt, logprobs=logprobs)
            limit_name = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
            if token_limit:
                body[limit_name] = token_limit
            try:
                completion = read_completion(await self.post(self._chat_url, body))
            except CallError as error:
                if not self.requests.adapt(body, error.detail):
                    raise
            else:
                if token_limit and token_limit > int(self.requests.sent.get(limit_name, token_limit)):
                    self.requests.sent[limit_name] = token_limit
                return completion

    def _refused(self, reply: httpx2.Response, cure: str | None) -> CallError:
        text, status = _without(reply.text, self._key, "[key]"), reply.status_code
        if not self._proxy:
            return classify(status, text, reply.headers, cure)
        # A proxy answers for itself with a page, where an endpoint sends JSON.
        if status == 407 or (status in PROXY_STATUSES and not text.lstrip().startswith(("{", "["))):
            return _refused_by(self._proxy, status)
        for secret in self._proxy.secrets:
            text = _without(text, secret, "[proxy password]")
        return classify(status, text, reply.headers, cure)

    def _unreached(self, error: BaseException) -> CallError:
        if isinstance(error, InputError):
            return CallError(Failure.UNREACHED, str(error))
        if isinstance(error, ReplyTooLargeError):
            limit = f"{self._transport.max_bytes / 1e6:g} MB"
            too_large = f"The reply is over {limit}. Lower the token limit, or check the base URL."
            return CallError(Failure.REJECTED, too_large, may_be_billed=True)
        if isinstance(error, aiohttp.ClientPayloadError):
            broke_off = "The connection broke during a reply. Check the server, and any proxy before it."
            return CallError(Failure.UNREACHED, broke_off, may_be_billed=True)
        if self._proxy and isinstance(error, aiohttp.ClientHttpProxyError):
            return _refused_by(self._proxy, error.status)
        if self._proxy and isinstance(error, aiohttp.ClientProxyConnectionError):
            return CallError(Failure.UNREACHED, f"Could not connect to the proxy. {self._proxy.advice}")
        if isinstance(error, aiohttp.ClientSSLError):
            invalid = "The endpoint's TLS certificate or handshake is not valid. Check the base URL."
            own_ca = " If your own authority signed it, add that to the system's trust store, or set SSL_CERT_FILE."
            return CallError(Failure.FATAL, invalid if self._is_guarded else invalid + own_ca)
        if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError):
            cure = f"Such a call may still be billed. Raise {option('timeout')}, or check the server."
            late = f"No reply came within {self._transport.timeout:g} s. {cure}"
            return CallError(Failure.TIMED_OUT, late, may_be_billed=True)
        if isinstance(error, _DROPPED) and not isinstance(error, aiohttp.ClientConnectorError):
            dropped = "The connection dropped before a reply. Check the base URL, the server, and any proxy before it."
            return CallError(Failure.UNREACHED, dropped, may_be_billed=True)
        unreached = "Could not connect to the endpoint. Check the base URL, and that the server is up."
        return CallError(Failure.UNREACHED, f"{unreached} {self._proxy.advice}" if self._proxy else unreached)


def _refused_by(proxy: Proxy, status: int) -> CallError:
    if status == 407:
        cure = f"Give the right user name and password in {proxy.variable}."
        return CallError(Failure.FATAL, f"The proxy at {proxy.address} refused the call (HTTP 407). {cure}")
    failure = Failure.TRANSIENT if status >= 500 else Failure.FATAL
    message = f"The call did not get through to the model (HTTP {status}). {proxy.advice}"
    return CallError(failure, message, may_be_billed=status in GATEWAY_TIMEOUTS)


def _without(text: str, secret: str, mark: str) -> str:
    # A placeholder such as "x" is no secret, and removing it would garble every reply.
    if len(secret) >= 6:
        for form in {secret, quote(secret, safe=""), json.dumps(secret)[1:-1], secret.replace("/", "\\/")}:
            text = text.replace(form, mark)
    return text
