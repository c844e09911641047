"""The models that the roster's server lists, as far as the plan needs to know them."""

import asyncio
import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from evaluator.core.errors import InputError
from evaluator.core.files import write_durably
from evaluator.core.names import MAX_NAME_LENGTH
from evaluator.core.provenance import unless_private
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.failures import KEY_REFUSED, CallError, Failure
from evaluator.judges.prices import Charge, Rates, known_price, listed_price
from submissions.state.home import Home
from submissions.state.roster_file import Roster

FILE = "listing.json"
SECONDS = 30
CANNOT_CHAT = "It cannot chat: the server lists it without text in and text out."
CHOOSES_A_MODEL = "It is not one model: the router chooses another for each call."
NO_PROVIDER = "No provider serves it at present."
UNFIT_ID = "Its id cannot name a row, as it is a path, is too long, or has unusual characters."
_FIT_ID = re.compile(r"[\w~@]([ .:/+@~-]{0,2}\w)*\+*", re.ASCII)
_USUAL_CALL = Charge(1000, 100)  # some prices depend on a call's length
_YEAR_3000 = 32_503_680_000


class ListingError(InputError):
    """The server gives no usable list. The text holds neither its URL nor its words, so anyone may read it."""


class ListedModel(BaseModel, frozen=True):
    id: str
    created: float | None = None
    price: Rates | None = None  # the roster's own is not here, since the file may change
    call_price: float = 0  # dollars for each call, beside its tokens
    context: int | None = None  # in tokens
    canonical: str | None = None  # the model that the server says this id stands for
    unusable: str | None = None  # why no roster can measure it

    @property
    def year(self) -> int | None:
        """That of its release. A server without prices is a local one, whose `created` is when it loaded the model."""
        return time.gmtime(min(self.created, time.time())).tm_year if self.created and self.price else None


class Listing(BaseModel, frozen=True):
    base_url: str
    read_at: float
    models: dict[str, ListedModel]


def read_listing(roster: Roster) -> Listing:
    """Asks the server, which costs nothing. Raises ListingError."""
    from evaluator.judges.clients.listing import list_models  # imports openai, which is slow to load

    key = "" if roster.key_problem else roster.key  # most routers list their models without one
    try:
        entries = asyncio.run(list_models(roster.config("any"), key, AddressGuard([roster.allowed_host]), SECONDS))
    except CallError as error:
        if error.fault == KEY_REFUSED:
            refused = "The roster's server refused the key. Check the variable that api_key_env names."
            raise ListingError(roster.key_problem or refused) from None
        is_wrong = error.failure in (Failure.FATAL, Failure.REJECTED)
        cure = "Check base_url, which usually ends in /v1." if is_wrong else "Check base_url, and that it is up."
        raise ListingError(f"The roster's server gave no list of models. {cure}") from None
    if not entries:
        raise ListingError("The roster's server lists no models. Check base_url, which usually ends in /v1.")
    return listing_of(entries, roster.base_url)


def listing_of(entries: dict[str, dict[str, Any]], base_url: str) -> Listing:
    """From the entries of a reply to `GET /models`, by id."""
    fit = {name: _listed(name, entry, base_url) for name, entry in entries.items() if _is_fit(name)}
    escaped = (ascii(name[:MAX_NAME_LENGTH])[1:-1][: MAX_NAME_LENGTH - 3] for name in entries if name not in fit)
    unfit = {name: ListedModel(id=name, unusable=UNFIT_ID) for name in escaped}
    return Listing(base_url=base_url, read_at=time.time(), models=unfit | fit)


def stored_listing(home: Home) -> Listing | None:
    """The last one that was stored, unless it is another server's."""
    with suppress(FileNotFoundError, ValidationError):
        listing = Listing.model_validate_json((home.path / FILE).read_bytes())
        return listing if home.roster and listing.base_url == home.roster.base_url else None
    return None


def store_listing(home: Home, listing: Listing) -> None:
    write_durably(home.path / FILE, listing.model_dump_json(exclude_defaults=True).encode())


def _is_fit(name: object) -> bool:
    """An id becomes a public name, and an argument in the commands that the site offers to copy."""
    return isinstance(name, str) and unless_private(name) == name and bool(_FIT_ID.fullmatch(name))


def _listed(name: str, entry: dict[str, Any], base_url: str) -> ListedModel:
    pricing, providers = _record(entry.get("pricing")), entry.get("providers")
    offers = [_record(each) for each in providers] if isinstance(providers, list) else [entry]
    live = [each for each in offers if each is entry or each.get("status") in ("live", None)]
    lengths = [_number(each.get(field)) for each in live for field in ("context_length", "max_model_len")]
    lengths.append(_number(_record(entry.get("meta")).get("n_ctx")))  # llama.cpp's
    price = listed_price({name: entry}, name) or known_price(base_url, name)
    rates = price and price.rates(_USUAL_CALL)
    stands_for = (_record(entry.get("alias_target")).get("slug"), entry.get("canonical_slug"))
    return ListedModel(
        id=name,
        created=_created(entry),
        price=rates and Rates(*(round(rate or 0, 9) for rate in rates)),
        call_price=max(_number(pricing.get("request")), 0),
        context=max((int(length) for length in lengths if length >= 1), default=None),
        canonical=next(filter(_is_fit, stands_for), None),
        unusable=_why_unusable(_record(entry.get("architecture")), pricing) if live else NO_PROVIDER,
    )


def _why_unusable(architecture: dict[str, Any], pricing: dict[str, Any]) -> str | None:
    """A listing that says nothing of a model's kind leaves that to the trial."""
    sides = (architecture.get("input_modalities"), architecture.get("output_modalities"))
    if any(isinstance(side, list) and side and "text" not in side for side in sides):
        return CANNOT_CHAT
    varies = min(_number(pricing.get("prompt")), _number(pricing.get("completion"))) < 0
    return CHOOSES_A_MODEL if varies or architecture.get("tokenizer") == "Router" else None


def _created(entry: dict[str, Any]) -> float | None:
    seconds = _number(entry.get("created"))
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        seconds = seconds or datetime.fromisoformat(entry["created_at"]).timestamp()  # as Anthropic gives it
    return seconds if 0 < seconds < _YEAR_3000 else None


def _record(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float:
    """0 for anything but a plausible number."""
    try:
        return float(value) if abs(float(value)) < 1e15 else 0
    except (TypeError, ValueError, OverflowError):
        return 0
