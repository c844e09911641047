"""A router on loopback: it lists models, answers for them, and keeps its own bill."""

import inspect
import random
import re
import time
import zlib
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.endpoint import KEY, Endpoint, completion, error

VERDICT_TOKENS = 10


@dataclass
class Model:
    """Change any field while the router runs, and the next request sees it."""

    price: tuple[float, float] = (1, 4)  # dollars a million tokens, in and out
    skill: float = 0.8  # from 0, which is noise, to 1, which repeats the quality that a simulated response states
    created: int = 0
    lists_price: bool = True  # it is billed either way
    served: str | None = None  # the name in its replies, if that is not its id; an alias gives another model's
    reasoning: int = 0  # tokens that it is billed for before it answers, as far as the request's limit allows
    chats: bool = True
    says: str | None = None  # a paid reply in place of every verdict
    status: int | None = None  # an unpaid error in place of every reply


class Charge(NamedTuple):
    month: str  # in UTC, such as "2027-01"
    model: str
    dollars: float
    at: float

    @property
    def day(self):
        return time.strftime("%Y-%m-%d", time.gmtime(self.at))


class Router(Endpoint):
    """`style` is the listing's format: "openrouter", "huggingface", or "plain" for one without prices.

    `outage` is a status for every request. `on_call(seen)` runs once a call is billed and before it is answered, so a
    client that dies there has paid. It may be async.
    """

    def __init__(self, *, style="openrouter", key=KEY, states_cost=True, keep=True):
        self.style, self.key, self.states_cost = style, key, states_cost
        self.models, self.charges = {}, []
        self.outage, self.on_call = None, lambda seen: None
        super().__init__(self._answer, keep=keep)

    def add(self, name, **fields):
        """Lists a model. Unless `created` is given, it is newer than all that are listed."""
        newest = max((model.created for model in self.models.values()), default=0)
        self.models[name] = Model(**{"created": max(int(time.time()), newest + 1)} | fields)
        return self.models[name]

    def retire(self, name):
        del self.models[name]

    def paid_calls(self, model=None, month=None):
        return [each for each in self.charges if model in (None, each.model) and month in (None, each.month)]

    def bill(self, model=None, month=None):
        return sum(each.dollars for each in self.paid_calls(model, month))

    def monthly_bills(self):
        return {month: self.bill(month=month) for month in sorted({each.month for each in self.charges})}

    def list_models(self, seen):
        """Like the real routers, it lists its models whatever the key."""
        if self.outage:
            return error(self.outage)
        return {"object": "list", "data": [self._listed(name, model) for name, model in list(self.models.items())]}

    def _listed(self, name, model):
        entry = {"id": name, "object": "model", "created": model.created}
        if self.style == "openrouter" and model.lists_price:
            prompt, written = (f"{price / 1e6:.15f}".rstrip("0").rstrip(".") for price in model.price)
            entry["pricing"] = {"prompt": prompt, "completion": written}
        elif self.style == "huggingface":
            pricing = {"pricing": dict(zip(("input", "output"), model.price, strict=True))} if model.lists_price else {}
            entry["providers"] = [{"provider": "acme", "status": "live", "context_length": 128_000, **pricing}]
        return entry

    async def _answer(self, seen):
        name = seen.body.get("model")
        if self.outage:
            return error(self.outage)
        if self.key and seen.headers.get("Authorization") != f"Bearer {self.key}":
            return error(401, "No auth credentials found")
        if not (model := self.models.get(name)):
            return error(404, f"The model {name} does not exist", code="model_not_found")
        if not model.chats:
            return error(400, f"The requested model '{name}' is not a chat model.", code="model_not_supported")
        if model.status:
            return error(model.status, "Provider returned error")

        needed = model.reasoning + VERDICT_TOKENS
        written = min(needed, seen.body.get("max_tokens") or seen.body.get("max_completion_tokens") or needed)
        read = len(seen.prompt) // 4
        cost = (read * model.price[0] + written * model.price[1]) / 1e6
        now = time.time()
        self.charges.append(Charge(time.strftime("%Y-%m", time.gmtime(now)), name, cost, now))

        served = model.served or name
        verdict = model.says or f"Score: {_score(served, model.skill, seen.prompt)}"
        reply = completion(verdict) if written == needed else completion("", finish="length")
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        if inspect.isawaitable(waiting := self.on_call(seen)):
            await waiting
        return reply | {"model": served, "usage": usage | ({"cost": cost} if self.states_cost else {})}


def _score(served, skill, prompt):
    """The same for the same model and prompt. A real benchmark's responses state no quality, so length stands in."""
    stated = re.search(r"quality (\d+)", prompt)
    quality = int(stated[1]) if stated else min(100, len(prompt) / 60)
    noise = random.Random(zlib.crc32(f"{served} {prompt}".encode())).uniform(0, 100)
    return round(skill * quality + (1 - skill) * noise)
