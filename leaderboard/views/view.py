"""What a visitor is looking at. All of it lives in the URL, and the table and its downloads both come from it."""

from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field, field_validator

from evaluator.core.errors import validated
from evaluator.core.realizations import family
from leaderboard.views.index import Row, search_words
from leaderboard.views.wording import as_typed
from submissions.dataset.entries import Entry

LISTS = ("columns", "members")
ORIGIN_GROUPS = {
    "measured": ("run", "uploaded", "imported", "baseline"),
    "not-uploaded": ("run", "imported", "baseline", "reported"),
}


class Filters(BaseModel, frozen=True, allow_inf_nan=False):
    metric: str = Field(default="", max_length=60, description="The figure that ranks, such as tau.mean.")
    q: str = Field(default="", max_length=200, description="Words to find in a judge's name, model or realization.")
    realization: str = Field(default="", max_length=200)
    family: str = Field(default="", max_length=60)
    origin: Literal["", "measured", "not-uploaded", "run", "uploaded", "imported", "baseline", "reported"] = ""
    weights: Literal["", "open", "closed"] = ""
    size: float = Field(default=0, ge=0, description="The largest size, in billions of parameters; 0 for any.")
    cost: float = Field(default=0, ge=0, description="The most dollars for a thousand responses; 0 for any.")
    sort: str = Field(default="", max_length=80, description="A column's key; put - before it for descending order.")
    columns: tuple[str, ...] = Field(default=(), max_length=60, description="The keys of the columns to keep.")

    @field_validator("size", "cost", mode="before")
    @classmethod
    def _blank_is_any(cls, value: object) -> object:
        return value or 0

    def select(self, rows: Sequence[Row]) -> list[Entry]:
        for word in search_words(self.q):
            rows = [row for row in rows if word in row.text]
        return [row.entry for row in rows if self._keeps(row)]

    def _keeps(self, row: Row) -> bool:
        entry, judge = row.entry, row.entry.judge
        return (
            (not self.origin or entry.origin in ORIGIN_GROUPS.get(self.origin, (self.origin,)))
            and self.realization in ("", judge.realization)
            and (not self.family or self.family == family(judge.realization))
            and (not self.weights or judge.open_weights == (self.weights == "open"))
            and (not self.size or (judge.size is not None and judge.size <= self.size))
            and (not self.cost or (row.cost is not None and row.cost <= self.cost))
        )

    @property
    def narrowing(self) -> int:
        """How many filters besides the search are on."""
        return sum(map(bool, (self.realization, self.family, self.origin, self.weights, self.size, self.cost)))


class View(Filters, frozen=True):
    benchmark: str = Field(default="", max_length=200)
    view: Literal["overview", "table", "compare"] = "table"
    judge: str = Field(default="", max_length=200)
    page: int = Field(default=1, ge=1, le=100_000)
    upload: str = Field(default="", max_length=64)  # the key of a visitor's own scores on another benchmark
    first: str = Field(default="", max_length=200)
    second: str = Field(default="", max_length=200)
    members: tuple[str, ...] = Field(default=(), max_length=10)
    figures: Literal["", "measured", "paper"] = ""  # whose figures Compare's analyses by model use

    @field_validator("view", mode="before")
    @classmethod
    def _panels_are_under_compare(cls, view: object) -> object:
        return "compare" if view == "panel" else view

    @classmethod
    def parse(cls, query: Iterable[tuple[str, str]], *, bare: str = "table") -> "View":
        """`bare` is the view of an address that has none of our parameters."""
        pairs = [(name, value) for name, value in query if name in cls.model_fields] or [("view", bare)]
        lists = {
            each: [part for name, value in pairs if name == each for part in value.split(",") if part] for each in LISTS
        }
        return validated(cls, dict(pairs) | lists)

    def query(self, *, only: Sequence[str] | None = None, **changes: object) -> str:
        values = self.model_copy(update=changes).model_dump(
            exclude_defaults=True, include=None if only is None else {*only, *changes}
        )
        flat = {
            name: ",".join(value) if name in LISTS else as_typed(value) if isinstance(value, float) else value
            for name, value in values.items()
        }
        return "?" + urlencode(flat, safe=",")
