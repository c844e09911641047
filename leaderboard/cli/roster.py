"""`roster`: prints the roster's plan and this month's spending."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evaluator.core.errors import InputError
from evaluator.core.names import counted, listed, quoted
from evaluator.judges.progress import dollars
from leaderboard.cli import options
from leaderboard.cli.terminal import print_table, warn
from submissions.state.errors import UnavailableError
from submissions.state.settings import Settings

if TYPE_CHECKING:
    from submissions.state.home import Home
    from submissions.state.roster import Spending
    from submissions.state.roster_file import Roster
    from submissions.worker.roster.listing import Listing
    from submissions.worker.roster.plan import Plan, Step

ROWS_OF_A_KIND = 10


def roster(
    benchmark: options.Benchmarks = None,
    every: Annotated[bool, Option("--all", help=f"Lists every model. Default: {ROWS_OF_A_KIND} of a kind.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Print what the roster will measure, and this month's spending. It makes no paid call."""
    from submissions.board import Board

    board = Board(Settings.load(**({"benchmarks": benchmark} if benchmark else {})))
    home, file = board.home, board.home.roster
    if file is None:
        raise InputError("This board has no roster. Set JUDGEBOARD_ROSTER to the path of a roster file.")
    if file.key_problem:
        warn(file.key_problem)
    listing = _listing(home, file)
    board.storage.pull()
    view = board.roster_view(listing)
    assert view is not None
    assert view.plan is not None
    plan, spending = view.plan, view.spending
    for problem in () if file.key_problem else view.problems:
        warn(problem)
    if unmatched := file.unmatched(listing.models):
        example = quoted(next(iter(listing.models)))
        warn(f"No model matches {listed(map(quoted, unmatched), len(unmatched))}. The server's ids are like {example}.")
    if as_json:
        print(json.dumps(_document(plan, spending, listing), indent=2))
    else:
        _print(file, plan, spending, listing, None if every else ROWS_OF_A_KIND)


def _listing(home: "Home", file: "Roster") -> "Listing":
    from submissions.worker.roster.listing import ListingError, read_listing, stored_listing

    try:
        return read_listing(file)
    except ListingError as error:
        if (stored := stored_listing(home)) is None:
            raise UnavailableError(str(error)) from None
        warn(f"{error} This plan is from its list of {_day(stored.read_at)}.")
        return stored


def _document(plan: "Plan", spending: "Spending", listing: "Listing") -> dict[str, Any]:
    steps = [
        {
            "model": step.model,
            "step": step.action,
            "waiting_to": step.waiting_to,
            "benchmarks": step.benchmarks,
            "forecast": step.cost,
            "price": step.price,
            "reason": step.reason,
            "due": step.due and _day(step.due),
            "submission": step.submission,
        }
        for step in plan.steps
    ]
    totals = {"left": spending.left, "kept_for_rechecks": plan.kept, "listed": len(listing.models)}
    return {**spending._asdict(), **totals, "models": steps}


def _print(file: "Roster", plan: "Plan", spending: "Spending", listing: "Listing", most: int | None) -> None:
    aside = f", {dollars(spending.set_aside)} set aside" if spending.set_aside else ""
    print(
        f"In {spending.month} (UTC): {dollars(spending.spent)} spent{aside}, "
        f"and {dollars(spending.left)} left of {dollars(spending.budget)}."
    )
    kept = f", and keeps {dollars(plan.kept)} for later rechecks" if plan.kept else ""
    print(f"The rest of this month's plan costs about {dollars(plan.cost)}{kept}.")
    print(f"The server lists {counted(len(listing.models), 'model')}, and the roster covers {len(plan.steps):,}.")
    extras = f"; then, from what is left, on {', '.join(file.extras)}" if file.extras else ""
    print(f"Each is asked as {file.realization} on {', '.join(file.benchmarks)}{extras}.")
    if plan.steps:
        print()
        print_table(["Step", "Model", "Forecast", "Spent", "Note"], _rows(plan.steps, spending, most))


def _rows(steps: Sequence["Step"], spending: "Spending", most: int | None) -> Iterator[Sequence[str]]:
    kinds: defaultdict[tuple[str, str | None], list[Step]] = defaultdict(list)
    for step in steps:
        kinds[step.action.replace("_", " "), step.cause].append(step)
    for (action, cause), alike in kinds.items():
        for step in alike[:most]:
            spent = spending.by_model.get(step.model)
            forecast = "" if step.cost is None else dollars(step.cost)
            yield action, step.model, forecast, dollars(spent) if spent else "", _note(step)
        if most and (rest := alike[most:]):
            cost = 0 if action == "skip" else sum(step.cost or 0 for step in rest)
            more = f"and {len(rest):,} more" + (f" ({cause})" if cause else "")
            yield action, more, dollars(cost) if cost else "", "", "--all lists them."


def _note(step: "Step") -> str:
    adds = "add" in (step.action, step.waiting_to)
    then = {"done": "Its recheck is due", "wait": "It is looked at again", "skip": "It is tried again"}.get(step.action)
    parts = (
        f"To add: {', '.join(step.benchmarks)}." if adds else None,
        step.reason,
        f"{then} on {_day(step.due)}." if then and step.due else None,
    )
    return " ".join(filter(None, parts))


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
