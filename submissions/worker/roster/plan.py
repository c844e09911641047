"""What the roster does next with each model, and what that will cost. Making the plan reads and changes nothing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from statistics import fmean
from typing import Literal, get_args

from evaluator.judges.prices import Rates
from evaluator.judges.progress import dollars
from evaluator.rechecking.cases import CALLS as RECHECK_CALLS
from submissions.intake.actions import CANCELLED
from submissions.state.roster import ModelRecord, RosterState
from submissions.state.roster_file import Roster
from submissions.state.submission import HELD, Submission
from submissions.state.transitions import WAITING
from submissions.worker.roster.aliases import Models, Names
from submissions.worker.roster.forecast import Work
from submissions.worker.roster.listing import ListedModel, Listing

DAY = 86_400
NO_PRICE = "Its price is unknown. Give it under `prices` in the roster."
NOT_NAMED = "The roster no longer names it."
NEXT_MONTH = "It does not fit what is left this month."

# In the plan's order.
Action = Literal["running", "resume", "recheck", "measure_again", "measure", "add", "wait", "done", "retired", "skip"]
ORDER: tuple[Action, ...] = get_args(Action)
TO_DO: tuple[Action, ...] = ("resume", "recheck", "measure_again", "measure", "add")
SkipCause = Literal["failed", "too dear", "no price", "unsuitable", "alias", "by an operator"]


@dataclass(frozen=True)
class Step:
    model: str
    action: Action
    benchmarks: tuple[str, ...] = ()
    cost: float | None = None  # the forecast for this step, in dollars
    reason: str | None = None  # for operators: it may hold a price, or the server's own words
    submission: str | None = None
    price: Rates | None = None
    created: float | None = None
    due: float | None = None  # when it is next looked at: a recheck's day, or the end of a wait or a skip
    waiting_to: Action | None = None  # what follows a wait
    cause: SkipCause | None = None


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    kept: float = 0  # the dollars that are kept free for this month's later rechecks

    @property
    def cost(self) -> float:
        """Of the steps that fit this month."""
        return sum(step.cost or 0 for step in self.steps if step.action in ("running", *TO_DO))

    @property
    def next(self) -> Step | None:
        """None while one of the roster's runs goes on."""
        first = self.steps[0] if self.steps else None
        return first if first and first.action in TO_DO else None


def make_plan(
    roster: Roster,
    listing: Listing,
    state: RosterState,
    submissions: Iterable[Submission],
    work: Mapping[str, Work],
    left: float,
    now: float,
) -> Plan:
    """A step for each model that the roster matches or has measured. `left` is what this month may still spend."""
    by_id = {submission.id: submission for submission in submissions}
    submitted = {name: by_id[each.submission] for name, each in state.models.items() if each.submission in by_id}
    names = {*filter(roster.matches, listing.models), *submitted}
    models = {
        name: _Model(name, listing.models.get(name), state.record(name), submitted.get(name), roster, work, now)
        for name in sorted(names)
    }
    wanted = sorted(_without_aliases(list(models.values())), key=_in_order)

    month_end = _month_end(now)
    rechecks = [models[step.model] for step in wanted if models[step.model].is_rechecked]
    kept = sum(model.recheck_cost * model.later_rechecks(month_end) for model in rechecks)
    upkeep = sum(model.recheck_cost for model in rechecks) * 30 / roster.recheck_days
    steps = []
    for step in wanted:
        model = models[step.model]
        if step.action in TO_DO:
            room = left if step.action in ("resume", "recheck") else max(0, left - kept)
            step = model.within(step, room, upkeep, month_end)
        if step.action in ("running", *TO_DO):
            left = max(0, left - (step.cost or 0))
        steps.append(step)
    return Plan(tuple(sorted(steps, key=lambda step: ORDER.index(step.action))), kept)


def _in_order(step: Step) -> tuple[int, float, float]:
    """The longest overdue recheck comes first, and otherwise the newest model."""
    return ORDER.index(step.action), (step.due or 0) * (step.action == "recheck"), -(step.created or 0)


def _without_aliases(models: Sequence["_Model"]) -> Iterable[Step]:
    """Of one model's names, it takes the one that has a run, or else the first that can be measured."""
    distinct = Models()
    for model in models:
        if model.has_run:
            day = datetime.fromtimestamp(model.record.measured_at or model.now, UTC).strftime("%Y%m%d")
            distinct.add(model.names(), measured_on=day, is_listed=model.listed is not None)
            yield model.wanted()
    others = [(model.names(), model) for model in models if not model.has_run]
    # A variant may be rate-limited, and a name without a date may move to another model.
    others.sort(key=lambda each: (each[0].is_variant, -int(each[0].own_date.ljust(8, "0"))))
    for names, model in others:
        if twin := distinct.twin_of(names):
            yield model.skip("alias", f"It is an alias: another name for {twin}.")
            continue
        step = model.wanted()
        if step.action not in ("skip", "retired"):
            distinct.add(names)
        yield step


def _month_end(now: float) -> float:
    first = datetime.fromtimestamp(now, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return (first + timedelta(days=31)).replace(day=1).timestamp()


class _Model:
    """All that is known of one model."""

    def __init__(
        self,
        name: str,
        listed: ListedModel | None,
        record: ModelRecord,
        submission: Submission | None,
        roster: Roster,
        work: Mapping[str, Work],
        now: float,
    ) -> None:
        if record.tried_as not in (None, roster.realization):  # other prompts get replies of another length
            record = record.model_copy(update={"prompt_scale": None, "reply_tokens": None})
        self.name, self.listed, self.record, self.submission = name, listed, record, submission
        self.roster, self.work, self.now = roster, work, now
        self.price = roster.price(name) or (listed.price if listed else None)

    def names(self) -> Names:
        canonical = [self.listed.canonical] if self.listed and self.listed.canonical else []
        return Names.of(self.name, [*self.record.served, *canonical])

    def step(
        self, action: Action, benchmarks: Sequence[str] = (), cost: float | None = None, *, reason: str | None = None
    ) -> Step:
        submission = self.submission.id if self.submission else None
        created = self.listed.created if self.listed else None
        return Step(self.name, action, tuple(benchmarks), cost, reason, submission, self.price, created)

    def skip(self, cause: SkipCause, reason: str | None, cost: float | None = None, due: float | None = None) -> Step:
        return replace(self.step("skip", cost=cost, reason=reason), cause=cause, due=due)

    @property
    def has_run(self) -> bool:
        """A run that failed before it gave a row leaves the model to its other names."""
        run = self.submission
        return run is not None and (run.status != "failed" or run.was_rejected or bool(run.published_claims))

    def cost(self, benchmarks: Iterable[str]) -> float:
        """With what its trial has shown."""
        assert self.price is not None
        work = Work.total(self.work[name] for name in benchmarks)
        corrected = work.corrected(self.record.prompt_scale, self.record.reply_tokens)
        return corrected.cost(self.price, self.listed.call_price if self.listed else 0)

    def wanted(self) -> Step:
        """Its step, if the month had room for everything."""
        if self.submission and (reason := self._stopped_by_operator(self.submission)):
            return self.skip("by an operator", reason)
        if self.submission and self.submission.status in WAITING:
            if not self.submission.wants_calls:
                return self.step("done")
            return self._rest("running", self.submission) if not self._obstacle() else self.step("running")
        if self.listed is None:
            return self.step("retired")
        if obstacle := self._obstacle():
            return obstacle
        step = self._next_step()
        if step.action not in TO_DO:
            return step
        if (skip := self.record.skip) and self.now < skip.until and step.action != "recheck":
            return self.skip("failed", skip.reason, due=skip.until)
        if step.action != "add" and (step.cost or 0) > self.roster.monthly_budget:
            budget = f"the monthly budget of {dollars(self.roster.monthly_budget)}"
            return self._too_dear(step, budget)
        if self.now < self.record.not_before:
            reason, due = self.record.why_waiting, self.record.not_before
            return replace(step, action="wait", waiting_to=step.action, reason=reason, due=due)
        return step

    def within(self, step: Step, room: float, upkeep: float, month_end: float) -> Step:
        """The step as far as `room` allows it now. `upkeep` is what rechecks take from a usual month."""
        if step.action == "add":
            cheapest = sorted(step.benchmarks, key=lambda name: self.cost([name]))
            fitting = [name for at, name in enumerate(cheapest) if self.cost(cheapest[: at + 1]) <= room] or cheapest[
                :1
            ]
            step = replace(step, benchmarks=tuple(sorted(fitting, key=step.benchmarks.index)), cost=self.cost(fitting))
        if max(step.cost or 0, self.record.next_call) <= room:
            return step
        if (skip := self.record.skip) and step.action != "recheck":  # it stands until there is money for another try
            return self.skip("failed", skip.reason, due=month_end)
        usual_room = max(0, self.roster.monthly_budget - upkeep)
        if step.action in ("measure", "measure_again") and (step.cost or 0) > usual_room:
            return self._too_dear(step, f"the {dollars(usual_room)} that rechecks leave of the monthly budget")
        return replace(step, action="wait", waiting_to=step.action, reason=NEXT_MONTH, due=month_end)

    @property
    def is_rechecked(self) -> bool:
        is_published = self.submission is not None and self.submission.status == "published"
        return is_published and not (self._is_outdated or self._obstacle()) and bool(self._measured)

    @property
    def recheck_cost(self) -> float:
        calls = min(RECHECK_CALLS, sum(self.work[name].calls for name in self._measured))
        return calls * fmean(self.cost([name]) / max(self.work[name].calls, 1) for name in self._measured)

    def later_rechecks(self, month_end: float) -> int:
        """Those that fall due after now and before the month ends."""
        period = self.roster.recheck_days * DAY
        first = self._recheck_at if self._recheck_at > self.now else self.now + period
        return max(0, math.ceil((month_end - first) / period))

    @property
    def _is_outdated(self) -> bool:
        """Another realization is not recorded as a change, so that going back to the first costs nothing."""
        asked = self.submission.endpoint if self.submission else None
        return self.record.changed or (asked is not None and asked.realization != self.roster.realization)

    @property
    def _recheck_at(self) -> float:
        last = max(self.record.measured_at or 0, self.record.rechecked_at or 0)
        accepted = max(self.submission.accepted, default=self.now) if self.submission else self.now
        return (last or accepted) + self.roster.recheck_days * DAY

    @property
    def _measured(self) -> list[str]:
        """Those of its benchmarks that the roster still names."""
        return [name for name in self.submission.benchmarks if name in self.work] if self.submission else []

    def _stopped_by_operator(self, submission: Submission) -> str | None:
        if submission.status == "withdrawn" or submission.was_rejected:
            return "An operator has taken it off the board."
        if submission.status == "paused" and submission.fault == CANCELLED:
            return "An operator has cancelled its run. Retry the submission to go on."
        return HELD if submission.status == "held" else None

    def _obstacle(self) -> Step | None:
        """A skip, if no call can be made to it."""
        if self.listed is None or not self.roster.matches(self.name):
            return self.skip("by an operator", NOT_NAMED)
        if self.listed.unusable:
            return self.skip("unsuitable", self.listed.unusable)
        return None if self.price else self.skip("no price", NO_PRICE)

    def _next_step(self) -> Step:
        submission, required = self.submission, self.roster.benchmarks
        if submission is None:
            if too_long := [name for name in required if not self._holds(name)]:
                needs = f"{too_long[0]}, which needs about {self.work[too_long[0]].context:,} tokens"
                return self.skip("unsuitable", f"Its context is too short for {needs}.")
            return self.step("measure", required, self.cost(required))
        has_nothing_left = submission.status != "published" and not self._measured
        if (self._is_outdated or has_nothing_left) and (again := self._measured or list(required)):
            if self.cost(again) > self.roster.monthly_budget:  # the extras follow when there is room
                again = [name for name in again if name in required] or again
            return self.step("measure_again", again, self.cost(again))
        if submission.loss:
            return self.skip("failed", submission.reason)
        if submission.status != "published":
            return self._rest("resume", submission)
        if self.is_rechecked and self._recheck_at <= self.now:
            return replace(self.step("recheck", self._measured, self.recheck_cost), due=self._recheck_at)
        if incomplete := [name for name in self.record.incomplete if name in self._measured]:
            tally = submission.tally
            share = 1 - tally.done / tally.total if tally and tally.total else 1
            return self.step("resume", incomplete, share * self.cost(self._measured))
        had = {*submission.benchmarks, *submission.dropped}
        missing = [name for name in self.work if name not in had and self._holds(name)]
        if affordable := [name for name in missing if self.cost([name]) <= self.roster.monthly_budget]:
            return self.step("add", affordable, self.cost(affordable))
        too_dear = f"It is too dear for {', '.join(missing)}." if missing else None
        return replace(self.step("done", reason=too_dear), due=self._recheck_at if self.is_rechecked else None)

    def _rest(self, action: Action, submission: Submission) -> Step:
        """What its run has still to pay for."""
        names = [part.benchmark for part in submission.parts_at("unscored") if part.benchmark in self.work]
        calls, tally = sum(self.work[name].calls for name in names), submission.tally
        share = min(1, max(0, tally.total - tally.done) / calls) if tally and calls else 1
        return self.step(action, names, share * self.cost(names))

    def _holds(self, benchmark: str) -> bool:
        context = self.listed.context if self.listed else None
        return context is None or self.work[benchmark].context <= context

    def _too_dear(self, step: Step, limit: str) -> Step:
        basis = " by its trial" if self.record.reply_tokens is not None else ""
        reason = f"It is too dear: about {dollars(step.cost or 0)}{basis}, which is over {limit}."
        return self.skip("too dear", reason, step.cost)
