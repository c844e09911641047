"""A submission's statuses, and the events that move it between them."""

from typing import Literal, NamedTuple, get_args

from submissions.state.errors import RefusalError

Status = Literal["queued", "running", "paused", "held", "published", "failed", "withdrawn"]
WAITING: tuple[Status, ...] = ("queued", "running")
UNFINISHED: tuple[Status, ...] = (*WAITING, "paused", "held")
ANY_STATUS: tuple[Status, ...] = get_args(Status)

WorkerEvent = Literal["started", "scored", "paused", "held", "failed", "published", "lost", "found"]
Event = WorkerEvent | Literal["retried", "cancelled", "replaced", "withdrawn", "released", "rejected", "removed"]


class Transition(NamedTuple):
    sources: tuple[Status, ...]
    target: Status


TRANSITIONS: dict[Event, Transition] = {
    # By the worker.
    "started": Transition(WAITING, "running"),
    "scored": Transition(WAITING, "queued"),  # a run has finished its calls, and waits to be measured
    "paused": Transition(WAITING, "paused"),
    "held": Transition(WAITING, "held"),
    "failed": Transition(WAITING, "failed"),
    "published": Transition(UNFINISHED, "published"),  # another board may have published what this one holds
    "lost": Transition((*UNFINISHED, "published"), "failed"),  # its upload or its rows are gone
    "found": Transition(("failed",), "published"),  # its rows have been restored
    # By the owner.
    "retried": Transition(("failed", "paused"), "queued"),
    "cancelled": Transition(WAITING, "paused"),
    "replaced": Transition(ANY_STATUS, "queued"),
    "withdrawn": Transition(ANY_STATUS, "withdrawn"),
    # By the operator.
    "released": Transition(("held",), "queued"),
    "rejected": Transition(("held",), "failed"),
    "removed": Transition(ANY_STATUS, "withdrawn"),
}


def next_status(status: Status, event: Event) -> Status:
    """Refuses an event that the table does not allow in this status."""
    sources, target = TRANSITIONS[event]
    if status not in sources:
        raise RefusalError(409, f"Only a {' or '.join(sources)} submission can be {event}, and this one is {status}.")
    return target
