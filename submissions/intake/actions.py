"""What an owner or the operator can do to a submission that is already in."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from evaluator.core.errors import InputError
from evaluator.core.names import clean
from evaluator.judges.config import check_key
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.submission import Status, Submission


class Request(BaseModel, frozen=True, extra="forbid"):
    """What may come with an action: for `retry`, the key and new limits; for the operator's, a reason."""

    key: str = Field(default="", repr=False)
    token_budget: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1, le=200_000)
    reason: str = Field(default="", max_length=500)


Changes = dict[str, object]


def _require(submission: Submission, verb: str, *statuses: Status) -> None:
    if submission.status not in statuses:
        raise RefusalError(
            409, f"Only a {' or '.join(statuses)} submission can be {verb}, and this one is {submission.status}."
        )


def _retry(submission: Submission, request: Request) -> Changes:
    _require(submission, "retried", "failed", "paused")
    changes: Changes = {"status": "queued", "reason": None}
    if submission.scored:
        return changes
    if submission.endpoint is None:
        raise RefusalError(409, "Its file is no longer kept. Replace the submission with a new file.")
    if submission.needs_key and not request.key:
        raise InputError("The key was erased when the run stopped. Give it again to resume.")
    limits = request.model_dump(include={"token_budget", "max_tokens"}, exclude_none=True)
    return changes | {"endpoint": submission.endpoint.model_copy(update=limits), "needs_key": bool(request.key)}


def _cancel(submission: Submission, _: Request) -> Changes:
    if not submission.wants_calls:
        raise RefusalError(409, "Only a run that is queued or under way can be cancelled. You can withdraw this one.")
    return {"status": "paused", "reason": "Cancelled by its owner. Its calls are kept: retry to resume."}


def _withdraw(submission: Submission, _: Request) -> Changes:
    reason = submission.reason if submission.removed else "Withdrawn by its owner."
    return {"status": "withdrawn", "reason": reason, "withdrawn_revision": submission.revision, "published_claims": ()}


def _release(submission: Submission, _: Request) -> Changes:
    _require(submission, "released", "held")
    return {"status": "queued", "reason": None, "released": True}


def _reject(submission: Submission, request: Request) -> Changes:
    _require(submission, "rejected", "held")
    return {
        "status": "failed",
        "reason": f"Rejected by the operator. {clean(request.reason) or submission.reason}",
        "scored": False,
    }


def _remove(submission: Submission, request: Request) -> Changes:
    return _withdraw(submission, request) | {
        "reason": f"Removed by the operator. {clean(request.reason)}".strip(),
        "removed": True,
    }


Action = Callable[[Submission, Request], Changes]
OWNERS: dict[str, Action] = {"retry": _retry, "cancel": _cancel, "withdraw": _withdraw}
OPERATORS: dict[str, Action] = {"release": _release, "reject": _reject, "remove": _remove}


def act(home: Home, actor: Actor, submission_id: str, action: str, request: Request) -> Submission:
    home.check_accepting()
    if action not in OWNERS | OPERATORS:
        raise RefusalError(404, f"The actions are {', '.join(OWNERS | OPERATORS)}.")
    if action in OPERATORS and not access.is_operator(home, actor):
        raise RefusalError(403, "Only an operator may do that. Sign in as one of JUDGEBOARD_OPERATORS.")
    key = check_key(request.key)
    with home.queue.transaction():
        submission = (
            access.find(home, submission_id) if action in OPERATORS else access.owned(home, actor, submission_id)
        )
        submission = submission.model_copy(update=(OWNERS | OPERATORS)[action](submission, request))
        if action == "retry":
            if home.queue.waiting()[0] >= home.settings.queue_cap:
                raise RefusalError(429, "The queue is full. Try again in a while.")
            access.check_names_free(home, submission)
        submission = home.queue.save(submission, requested=True)
        home.queue.set_local(submission.id, attempts=0)
        if submission.wants_calls:
            home.keep_key(submission.id, key)
    home.tidy(submission.id)
    if submission.needs_key:
        home.queue.scrub()
    return submission
