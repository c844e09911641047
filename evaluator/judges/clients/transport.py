"""The HTTP transport under the openai client: the address guard, the size limit on replies, and the user's proxy."""

import asyncio
import base64
import socket
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from aiohttp.abc import AbstractResolver, ResolveResult

from evaluator.core.errors import InputError
from evaluator.core.retry_after import WAIT_HEADERS
from evaluator.judges.clients.addresses import AddressGuard, is_public

MAX_REPLY_BYTES = 2_000_000
CONNECT_SECONDS = 8


@dataclass(frozen=True)
class Proxy:
    """`url` may hold a user name and password, so messages give `address`."""

    url: str = field(repr=False)
    address: str
    variable: str

    @property
    def secrets(self) -> list[str]:
        """The forms in which an error page could repeat the credentials."""
        parts = urlsplit(self.url)
        if not (parts.username or parts.password):
            return []
        password = parts.password or ""
        pair = unquote(f"{parts.username}:{password}")
        return [base64.b64encode(pair.encode("latin-1")).decode(), pair, password, unquote(password)]

    @property
    def advice(self) -> str:
        return (
            f"Calls go through the proxy at {self.address}. "
            f"Check {self.variable}, or add the endpoint's host to NO_PROXY."
        )


def proxy_for(url: str) -> Proxy | None:
    """The proxy from the environment. aiohttp's `trust_env` is avoided, as it also sends passwords from .netrc."""
    target, proxies = urlsplit(url), getproxies()
    scheme = target.scheme if proxies.get(target.scheme) else "all"
    if not proxies.get(scheme) or proxy_bypass(target.netloc) or proxy_bypass(target.hostname or ""):
        return None
    named, variable = proxies[scheme].strip(), f"{scheme.upper()}_PROXY"
    named = named if "://" in named else f"http://{named}"
    if not _is_usable(named):
        raise InputError(
            f"{variable} does not name an HTTP proxy. Write it as in http://user:password@proxy.example.com:3128, "
            "with any punctuation in the password percent-encoded, or add the endpoint's host to NO_PROXY."
        )
    return Proxy(named, urlsplit(named).netloc.rpartition("@")[2], variable)


def _is_usable(url: str) -> bool:
    try:
        parts = urlsplit(url)
        unquote(parts.netloc).encode("latin-1")  # as credentials are sent
        # A bare / or # in a password ends the host early, and part of the password would pass for the address.
        is_whole = "@" not in parts.path + parts.query + parts.fragment
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and is_whole
    except ValueError:
        return False


class ReplyTooLargeError(Exception):
    pass


class _CheckedResolver(AbstractResolver):
    def __init__(self, guard: AddressGuard, url: str) -> None:
        self._guard, self._url = guard, url

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await asyncio.to_thread(self._guard.addresses, self._url)
        ]

    async def close(self) -> None:
        """There is nothing to release."""


def public_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """The last check before connecting, which also covers numeric hosts that skip the resolver."""
    family, kind, protocol, _, address = info
    if not is_public(str(address[0])):
        raise InputError("The endpoint is not at a public address. Check the base URL.")
    return socket.socket(family, kind, protocol)


def _trust_store() -> ssl.SSLContext:
    """The certificates that downloads trust: those of SSL_CERT_FILE or SSL_CERT_DIR, or else the system's."""
    try:
        return httpx2.create_ssl_context()
    except OSError:
        raise InputError("SSL_CERT_FILE does not name a file of PEM certificates. Correct it, or unset it.") from None


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Sends only its own headers, since the openai client adds some from OPENAI_* settings.

    A guarded call uses no proxy, which would choose the address in place of the guard.
    """

    def __init__(self, url: str, key: str, timeout: float, guard: AddressGuard | None) -> None:
        self.proxy = None if guard else proxy_for(url)
        self.timeout = timeout
        self.max_bytes = MAX_REPLY_BYTES
        uses_tls = any(each.lower().startswith("https:") for each in (url, self.proxy.url if self.proxy else ""))
        # These go with each request: aiohttp would show a session's headers, and so the key, to the proxy.
        self._headers = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "judgeboard"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                ssl=_trust_store() if uses_tls and not guard else True,
                resolver=_CheckedResolver(guard, url) if guard else None,
                socket_factory=public_socket if guard and not guard.exempts(url) else None,
            ),
            proxy=self.proxy.url if self.proxy else None,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            trust_env=False,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        timeout = aiohttp.ClientTimeout(total=self.timeout, sock_connect=CONNECT_SECONDS)
        async with self._session.request(
            request.method,
            str(request.url),
            data=request.content or None,
            headers=self._headers,
            allow_redirects=False,
            timeout=timeout,
        ) as reply:
            body = bytearray()
            async for block in reply.content.iter_any():
                body += block
                if len(body) > self.max_bytes:
                    raise ReplyTooLargeError
        kept = {
            name: reply.headers[name]
            for name in WAIT_HEADERS
            if name in reply.headers and reply.headers[name].isascii()
        }
        return httpx2.Response(reply.status, headers=kept, content=bytes(body))

    async def aclose(self) -> None:
        await self._session.close()
