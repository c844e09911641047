"""Asks a server which models it has, and finds a model's price before any paid call."""

import asyncio
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from evaluator.core.errors import InputError
from evaluator.judges.clients.addresses import AddressGuard, Resolver, is_public, system_resolver
from evaluator.judges.clients.client import Client
from evaluator.judges.clients.transport import proxy_for
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import CallError
from evaluator.judges.prices import Pricing, known_price, listed_models, listed_price

LISTING_SECONDS = 5
MAX_LISTING_BYTES = 10_000_000  # a router describes each model in about 2 KB


async def list_models(
    endpoint: Endpoint, key: str, guard: AddressGuard | None, seconds: float = LISTING_SECONDS
) -> dict[str, dict[str, Any]]:
    """The server's models by id. Raises CallError if it gives no listing."""
    client = Client(endpoint.model_copy(update={"timeout": seconds}), key, guard, 0)
    try:
        return listed_models(await client.get(f"{endpoint.base_url}/models", MAX_LISTING_BYTES))
    finally:
        await client.close()


async def find_pricing(endpoint: Endpoint, key: str, guard: AddressGuard | None) -> Pricing:
    url = endpoint.base_url or ""
    try:
        models = await list_models(endpoint, key, guard)
    except CallError:  # many servers have no such route
        models = {}
    price = listed_price(models, endpoint.model) or known_price(url, endpoint.model)
    return Pricing(price, base_url=url, is_public=await asyncio.to_thread(is_hosted, url, guard))


def is_hosted(url: str, guard: AddressGuard | None, resolver: Resolver = system_resolver) -> bool:
    """False only for a server that is known to be on this machine or a private network."""
    host = urlsplit(url).hostname or ""
    try:
        return is_public(str(ipaddress.ip_address(host)))
    except ValueError:
        if not guard and host != "localhost" and proxy_for(url):  # only the proxy knows where the name leads
            return True
    try:
        return any(map(is_public, guard.addresses(url) if guard else resolver(host)))
    except (OSError, UnicodeError, InputError):
        return True
