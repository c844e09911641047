"""What the roster has done and spent. Any two copies merge to the same state, in any order, and lose no spending."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

# Why one of the roster's runs has stopped.
MONTH_SPENT = "The board's budget for this month is spent. It goes on next month."
NO_GRANT = "The board cannot set money aside just now. It tries again by itself."
NOT_ON_ROSTER = "The board's roster no longer covers this run."

SPENDING = "spending.json"  # a second copy of the grants, which outlives damage to the first
KEEP_GRANTS_SECONDS = 92 * 86_400


def month_of(moment: float) -> str:
    """As in 2026-12. Months are those of UTC."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m")


class Skip(BaseModel, frozen=True):
    """A failure that may last, so the model is not tried again before `until`."""

    reason: str
    until: float = 0


class ModelRecord(BaseModel, frozen=True):
    """A model that the board has acted on. Change it through `Queue.update_model`."""

    version: int = 0  # clock-based, so that of two boards' changes the later wins
    submission: str | None = None
    prompt_scale: float | None = None  # the trial's prompt tokens, over those that were forecast
    reply_tokens: float | None = None  # the mean of the trial's replies, with their reasoning
    tried_as: str | None = None  # the realization for which those two hold
    skip: Skip | None = None
    not_before: float = 0  # when it may be tried again, after a fault that may pass
    why_waiting: str | None = None  # that fault, for operators
    failures: int = 0  # in a row
    failed_at: float = 0
    listed: str | None = None  # a digest of its listing when it was last called
    served: tuple[str, ...] = ()  # the models that its replies named
    tried_at: float = 0
    measured_at: float | None = None
    rechecked_at: float | None = None
    changed: bool = False  # a recheck found that, and it has not been measured again yet
    handled: int = 0  # the version of its submission whose outcome is in this record
    calls_done: int = 0  # when its run last stopped
    restarts: int = 0  # its runs in a row during which it changed
    incomplete: tuple[str, ...] = ()  # the benchmarks on which failed calls have cost it a rank
    repeats: int = 0  # how often those calls have been made again
    next_call: float = 0  # the dollars that its next call must reserve, if the month had no room for that
    overrun: float = 0  # the dollars of its dearest call that cost more than seemed possible

    def merged(self, other: "ModelRecord") -> "ModelRecord":
        if self == other:
            return self
        return max(self, other, key=lambda record: (record.version, record.model_dump_json()))


class Grant(BaseModel, frozen=True):
    """Money that one board has set aside in one month. Its amounts only rise."""

    month: str
    board: str | None = None
    dollars: float = 0
    billed: dict[str, float] = {}  # by model, as far as it is recorded
    settled: bool = False  # its board spends no more of it

    @property
    def spent(self) -> float:
        return sum(self.billed.values())

    @property
    def counted(self) -> float:
        """What it takes from its month."""
        return self.spent if self.settled else max(self.dollars, self.spent)

    def merged(self, other: "Grant") -> "Grant":
        billed = {
            model: max(self.billed.get(model, 0), other.billed.get(model, 0)) for model in self.billed | other.billed
        }
        # An old copy of a home folder must not settle a grant that was raised since.
        dollars, settled = max((self.dollars, self.settled), (other.dollars, other.settled))
        return self.model_copy(update={"dollars": dollars, "billed": billed, "settled": settled})


class RosterState(BaseModel, frozen=True):
    models: dict[str, ModelRecord] = {}
    grants: dict[str, Grant] = {}  # by a random id
    lost_month: str = ""  # the record of its spending was lost, so it counts as spent

    def record(self, model: str) -> ModelRecord:
        return self.models.get(model) or ModelRecord()

    def merged(self, other: "RosterState") -> "RosterState":
        """Both states in one, without the grants of months long past."""
        oldest = month_of(time.time() - KEEP_GRANTS_SECONDS)
        grants = {name: grant for name, grant in _merged(self.grants, other.grants).items() if grant.month >= oldest}
        changes = {"models": _merged(self.models, other.models), "grants": grants}
        return self.model_copy(update={**changes, "lost_month": max(self.lost_month, other.lost_month)})

    def spending_file(self) -> bytes:
        return self.model_dump_json(include={"grants", "lost_month"}).encode()

    def with_spending_file(self, content: bytes) -> "RosterState":
        """If that copy is damaged and there is no other, nobody knows what this month has left."""
        try:
            return self.merged(RosterState.model_validate_json(content))
        except ValueError:
            return self if self.grants else self.merged(RosterState(lost_month=month_of(time.time())))


Record = TypeVar("Record", ModelRecord, Grant)


def _merged(ours: dict[str, Record], theirs: dict[str, Record]) -> dict[str, Record]:
    return ours | {name: ours[name].merged(each) if name in ours else each for name, each in theirs.items()}


class Spending(NamedTuple):
    """One month's dollars."""

    month: str
    budget: float
    spent: float
    set_aside: float  # granted and not settled: about to be spent, or perhaps spent by a board that lost its disk
    by_model: dict[str, float]

    @property
    def left(self) -> float:
        return max(0.0, self.budget - self.spent - self.set_aside)


def spending_of(state: RosterState, budget: float, month: str | None = None) -> Spending:
    """This month's, unless another is named."""
    month = month or month_of(time.time())
    grants = [grant for grant in state.grants.values() if grant.month == month]
    by_model: Counter[str] = Counter()
    for grant in grants:
        by_model.update(grant.billed)
    spent, set_aside = sum(grant.spent for grant in grants), sum(grant.counted - grant.spent for grant in grants)
    if state.lost_month == month:
        set_aside = max(set_aside, budget - spent)
    return Spending(month, budget, spent, set_aside, dict(by_model))
