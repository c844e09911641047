"""Tells which of a server's ids are names for one model."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from evaluator.core.names import bare_model, fold

_VARIANT = re.compile(r"(:(free|nitro|floor|exacto|extended|online|batch|latest)|-latest)+$")
_DATE = re.compile(r"-(20\d\d-?[01]\d-?[0-3]\d|20\d\d-[01]\d)$")


class Names(NamedTuple):
    """What is known of the model behind an id."""

    id: str
    stems: frozenset[tuple[str, str]]  # each name's publisher, and the rest without a variant or a date
    dates: frozenset[str]  # as digits, from the year on
    own_date: str  # the one in its id

    @classmethod
    def of(cls, model: str, others: Iterable[str] = ()) -> Self:
        """`others` come from the listing and from replies, which often leave the publisher out."""
        own = _split(model)
        parts = [own, *map(_split, others)]
        stems = frozenset((publisher or own[0], stem) for publisher, stem, _ in parts)
        return cls(model, stems, frozenset(date for *_, date in parts if date), own[2])

    @property
    def is_variant(self) -> bool:
        return self.id.startswith("~") or bool(_VARIANT.search(self.id.lower()))


class Models:
    """The distinct models so far, each under the first id that was added for it."""

    def __init__(self) -> None:
        self._by_stem: defaultdict[tuple[str, str], list[tuple[Names, str, bool]]] = defaultdict(list)

    def add(self, names: Names, *, measured_on: str = "", is_listed: bool = True) -> None:
        """`measured_on` is a date, as digits."""
        for stem in names.stems:
            self._by_stem[stem].append((names, measured_on, is_listed))

    def twin_of(self, names: Names) -> str | None:
        known = (each for stem in sorted(names.stems) for each in self._by_stem.get(stem, ()))
        return next((each[0].id for each in known if _is_same(names, *each)), None)


def _is_same(new: Names, known: Names, measured_on: str, is_listed: bool) -> bool:
    """A name without a date may stand for any date, but two dates are two models."""
    if new.own_date and known.own_date:
        return new.own_date == known.own_date
    if new.dates and known.dates:
        return not new.dates.isdisjoint(known.dates)
    if new.dates:  # what was measured cannot be a model of a later date
        return not measured_on or min(new.dates) <= measured_on
    return is_listed or not known.dates  # once a dated model has gone, the plain name leads to another


def _split(name: str) -> tuple[str, str, str]:
    """Unlike a reply's name within one run, two ids may differ only in their publisher, or as 1.7b does from 17b."""
    publisher, _, rest = _VARIANT.sub("", fold(name).removeprefix("~")).rpartition("/")
    bare = bare_model(rest.replace("+", "-plus-"))
    date = _DATE.search(bare)
    return (publisher, bare[: date.start()], date[1].replace("-", "")) if date else (publisher, bare, "")
