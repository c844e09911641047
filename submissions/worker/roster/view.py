"""The roster's plan, spending and faults, for the keeper, the pages and the command. Nothing here makes a request."""

import time
from dataclasses import dataclass

from pydantic import BaseModel

from submissions.state.home import Home
from submissions.state.roster import Spending, spending_of
from submissions.state.roster_file import Roster
from submissions.state.submission import BOARD
from submissions.worker.roster.forecast import workloads
from submissions.worker.roster.listing import Listing
from submissions.worker.roster.plan import Plan, make_plan

TROUBLE = "roster trouble"  # a fact


class Trouble(BaseModel, frozen=True):
    """Why the roster is stuck. It lies in the home folder, so that a site and the commands tell the same."""

    listing: str | None = None
    calls: str | None = None
    short_since: float | None = None  # when the server's list became much shorter

    @classmethod
    def of(cls, home: Home) -> "Trouble":
        return cls.model_validate(home.queue.fact(TROUBLE, {}))

    @classmethod
    def note(cls, home: Home, **changes: object) -> None:
        before = cls.of(home)
        if (after := before.model_copy(update=changes)) != before:
            home.queue.record(TROUBLE, after.model_dump())


@dataclass(frozen=True)
class RosterView:
    plan: Plan | None  # None until the server's list has been read
    spending: Spending
    listed_at: float | None
    problems: tuple[str, ...]  # why it is stuck, in words that anyone may read


def current_plan(home: Home, roster: Roster, listing: Listing, left: float) -> Plan:
    with home.queue.transaction():
        state, submissions = home.queue.roster(), home.queue.owned_by(BOARD)
    return make_plan(roster, listing, state, submissions, workloads(roster, home.benchmarks), left, time.time())


def view_of(home: Home, roster: Roster, listing: Listing | None, left: float, problems: tuple[str, ...]) -> RosterView:
    spending = spending_of(home.queue.roster(), roster.monthly_budget)
    if listing is None:
        return RosterView(None, spending, None, problems)
    return RosterView(current_plan(home, roster, listing, left), spending, listing.read_at, problems)
