"""What a visitor is looking at. All of it lives in the URL, and the table and its downloads both come from it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from pydantic import BaseModel, Field, field_validator

from evaluator.core.errors import validated
from evaluator.core.realizations import family, plain_name
from leaderboard.views.index import Row, search_words
from leaderboard.views.wording import as_typed
from submissions.dataset.entries import Entry

LISTS = ("columns", "members", "benchmarks")
NO_FILTERS = {"q": "", "realization": "", "family": "", "origin": "", "weights": "", "size": 0, "cost": 0, "year": 0}
ORIGIN_GROUPS = {
    "measured": ("run", "uploaded", "imported", "baseline"),
    "not-uploaded": ("run", "imported", "baseline", "reported"),
}


class LeftOut(NamedTuple):
    """The rows that a filter drops only because it does not know a fact, and the names of those facts."""

    entries: list[Entry]
    facts: list[str]


class Filters(BaseModel, frozen=True, allow_inf_nan=False):
    metric: str = Field(default="", max_length=60, description="The figure that ranks, such as tau.mean.")
    q: str = Field(default="", max_length=200, description="Words to find in a judge's name, model or realization.")
    realization: str = Field(
        default="", max_length=200, description="A name such as likert also keeps authors' likert."
    )
    family: str = Field(default="", max_length=60)
    origin: Literal["", "measured", "not-uploaded", "run", "uploaded", "imported", "baseline", "reported"] = ""
    weights: Literal["", "open", "closed"] = ""
    size: float = Field(default=0, ge=0, description="The largest size, in billions of parameters; 0 for any.")
    cost: float = Field(default=0, ge=0, description="The most dollars for a thousand responses; 0 for any.")
    year: int = Field(default=0, ge=0, le=9999, description="The earliest year of release; 0 for any.")
    sort: str = Field(default="", max_length=80, description="A column's key; put - before it for descending order.")
    columns: tuple[str, ...] = Field(default=(), max_length=60, description="The keys of the columns to keep.")

    @field_validator("size", "cost", "year", mode="before")
    @classmethod
    def _blank_is_any(cls, value: object) -> object:
        return value or 0

    def select(self, rows: Sequence[Row]) -> list[Entry]:
        return [row.entry for row in self._matching(rows) if all(self._fact_checks(row).values())]

    def left_out(self, rows: Sequence[Row]) -> LeftOut:
        """The judges that would pass every filter, for all that is known of them."""
        entries, facts = [], set[str]()
        for row in self._matching(rows):
            checks = self._fact_checks(row)
            unknown = {fact for fact, passes in checks.items() if passes is None}
            if unknown and False not in checks.values() and row.entry.origin != "baseline":
                entries.append(row.entry)
                facts |= unknown
        return LeftOut(entries, sorted(facts))

    def _matching(self, rows: Sequence[Row]) -> list[Row]:
        for word in search_words(self.q):
            rows = [row for row in rows if word in row.text]
        return [row for row in rows if self._is_of_chosen_kind(row.entry)]

    def _is_of_chosen_kind(self, entry: Entry) -> bool:
        return (
            (not self.origin or entry.origin in ORIGIN_GROUPS.get(self.origin, (self.origin,)))
            and self.realization in ("", entry.judge.realization, plain_name(entry.judge.realization))
            and (not self.family or self.family == family(entry.judge.realization))
        )

    def _fact_checks(self, row: Row) -> dict[str, bool | None]:
        """Whether the row passes each filter on a fact, or None where that fact is unknown."""
        judge = row.entry.judge
        checks: dict[str, bool | None] = {}
        if self.weights:
            checks["weights"] = None if judge.open_weights is None else judge.open_weights == (self.weights == "open")
        if self.size:
            checks["size"] = None if judge.size is None else judge.size <= self.size
        if self.cost:
            checks["cost"] = None if row.cost is None else row.cost <= self.cost
        if self.year:
            checks["year"] = None if row.entry.year is None else row.entry.year >= self.year
        return checks

    @property
    def narrowing(self) -> int:
        """How many filters besides the search are on."""
        return sum(bool(getattr(self, name)) for name in NO_FILTERS if name != "q")


class View(Filters, frozen=True):
    benchmark: str = Field(default="", max_length=200)
    view: Literal["overview", "table", "compare", "overall"] = "table"
    benchmarks: tuple[str, ...] = Field(default=(), max_length=100)  # those of the Overall view; none for the suite
    task: str = Field(default="", max_length=200)  # the one that the overview shows
    judge: str = Field(default="", max_length=200)
    page: int = Field(default=1, ge=1, le=100_000)
    upload: str = Field(default="", max_length=64)  # the key of a visitor's own scores on another benchmark
    first: str = Field(default="", max_length=200)
    second: str = Field(default="", max_length=200)
    members: tuple[str, ...] = Field(default=(), max_length=10)  # by menu, so a blank keeps the next in its place
    figures: Literal["", "measured", "paper"] = ""  # whose figures Compare's analyses by model use

    @classmethod
    def parse(cls, query: Iterable[tuple[str, str]], *, bare: str = "table") -> "View":
        """`bare` is the view of an address that has none of our parameters."""
        pairs = [(name, value) for name, value in query if name in cls.model_fields] or [("view", bare)]
        texts = {each: ",".join(value for name, value in pairs if name == each).rstrip(",") for each in LISTS}
        lists = {each: text.split(",") if text else [] for each, text in texts.items()}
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
