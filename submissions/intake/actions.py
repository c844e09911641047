"""What an owner or the operator can do to a submission that is already in."""

from evaluator.core.errors import InputError
from evaluator.core.names import clean
from evaluator.judges.clients.addresses import AddressGuard
from evaluator.judges.config import check_key
from evaluator.judges.running.run import check_may_send
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.fields import ActionFields
from submissions.intake.prepare import check_budget, next_revision
from submissions.intake.rows import Rows, record_removal, to_remove
from submissions.state.errors import RefusalError
from submissions.state.home import Home
from submissions.state.removal import Removal
from submissions.state.submission import BOARD, HELD, NEXT, REJECTED, Submission

CANCELLED = "Cancelled by its owner. Its calls are kept: retry to resume."


def _reopened(home: Home, submission: Submission, request: ActionFields) -> Submission:
    """A run also goes back to its finished benchmarks that have calls to make again."""
    ask_again = request.ask_again and submission.endpoint is not None
    was_published = ask_again and submission.status == "published"
    retried = submission if was_published else submission.after("retried", reason=None)
    retried = retried.with_parts(part.at("scored") for part in submission.parts_at("failed"))
    if submission.endpoint is None or (retried.scored and not ask_again):
        return retried
    names = home.run_folder(submission.id).with_calls_to_repeat(submission, ask_again=ask_again)
    if retried.scored and not names:
        names = set(submission.benchmarks)
    finished = [part for part in retried.parts if part.has_scores and part.benchmark in names]
    retried = retried.with_parts(part.at("unscored") for part in retried.parts_at("rejected"))
    if finished:
        retried = next_revision(submission, retried.with_parts(part.at("unscored", revision=NEXT) for part in finished))
    return retried.model_copy(update={"asked_again": submission.asked_again + ask_again})


def _retry(home: Home, submission: Submission, request: ActionFields) -> Submission:
    retried = _reopened(home, submission, request)
    if retried.scored:
        return retried
    if submission.endpoint is None:
        gone = next(part.benchmark for part in submission.parts if not part.has_scores)
        problem = "Its file is no longer kept. Replace the submission with a new file."
        raise RefusalError(409, home.on_benchmark(submission, gone, problem))
    if submission.needs_key and not request.key:
        raise InputError("The key was erased when the run stopped. Give it again to resume.")
    limits = request.model_dump(include={"budget", "token_budget", "max_tokens"}, exclude_none=True)
    if submission.owner == BOARD and (request.key or limits.keys() - {"max_tokens"}):
        raise InputError("The board's own runs use the roster's key and monthly budget. Retry without either.")
    if request.no_token_budget:
        limits["token_budget"] = None
    endpoint = submission.endpoint.model_copy(update=limits)
    return retried.model_copy(
        update={"endpoint": endpoint, "needs_key": bool(request.key), "keep_calls": request.keep_calls}
    )


def _cancel(_home: Home, submission: Submission, _: ActionFields) -> Submission:
    if not submission.wants_calls:
        raise RefusalError(409, "Only a run that is queued or under way can be cancelled. You can withdraw this one.")
    return submission.after("cancelled", reason=CANCELLED, fault=CANCELLED)


def _withdraw(_home: Home, submission: Submission, _: ActionFields) -> Submission:
    reason = submission.reason if submission.removed else "Withdrawn by its owner."
    return _off_the_board(submission.after("withdrawn", reason=reason))


def _off_the_board(submission: Submission) -> Submission:
    emptied = submission.with_parts(part.at("unscored") for part in submission.parts).with_requests_withdrawn()
    changes = {"withdrawn_revision": submission.revision, "published": None, "published_claims": ()}
    return emptied.model_copy(update=changes)


def _release(_home: Home, submission: Submission, _: ActionFields) -> Submission:
    released = [part.at("scored", passed=True) for part in submission.parts_at("held", "scored")]
    return submission.after("released", reason=None).with_parts(released)


def _reject(home: Home, submission: Submission, request: ActionFields) -> Submission:
    evidence = (submission.reason or "").removeprefix(HELD).strip()
    if given := clean(request.reason):
        titles = ", ".join(home.title_of(part.benchmark) for part in submission.parts_at("held"))
        evidence = f"On {titles}: {given}" if len(submission.parts) > 1 else given
    reason = f"{REJECTED} {evidence}"
    rejected = [part.at("rejected") for part in submission.parts_at("held")]
    return submission.after("rejected", reason=reason, fault=reason).with_parts(rejected)


def _remove(_home: Home, submission: Submission, request: ActionFields) -> Submission:
    return _off_the_board(submission.after("removed", reason=_why_removed(request), removed=True))


def _why_removed(request: ActionFields) -> str:
    return f"Removed by the operator. {clean(request.reason)}".strip()


OWNER_ACTIONS = {"retry": _retry, "cancel": _cancel, "withdraw": _withdraw}
OPERATOR_ACTIONS = {"release": _release, "reject": _reject, "remove": _remove}


def change_status(
    home: Home, actor: Actor, submission_id: str, action: str, request: ActionFields, rows: Rows
) -> Submission | Removal:
    """`remove` also takes the id of one of the published `rows`, and needs no record of its submission."""
    home.check_accepting()
    if action in OPERATOR_ACTIONS and not access.is_operator(home, actor):
        raise RefusalError(403, "Only an operator may do that. Sign in as one of JUDGEBOARD_OPERATORS.")
    key = check_key(request.key)
    with home.queue.transaction():
        row, submission = to_remove(home.queue, rows, submission_id.strip()) if action == "remove" else (None, None)
        removal = record_removal(home.queue, row, _why_removed(request)) if row else None
        if removal and submission is None:
            return removal
        if action in OPERATOR_ACTIONS:
            submission = submission or access.find(home, submission_id)
        else:
            submission = access.find_owned(home, actor, submission_id)
        if action in ("withdraw", "remove"):  # its total is kept
            home.run_folder(submission.id).store_prices(submission)
        submission = (OWNER_ACTIONS | OPERATOR_ACTIONS)[action](home, submission, request)
        if action == "retry":
            is_visitors = submission.owner != BOARD
            if is_visitors and access.is_queue_full(home):
                raise RefusalError(429, "The queue is full. Try again in a while.")
            access.check_names_free(home, submission)
            if is_visitors and submission.wants_calls and submission.endpoint:
                for name in filter(home.benchmarks.__contains__, submission.benchmarks):
                    check_may_send(home.benchmarks[name], submission.endpoint, AddressGuard(home.settings.allow_hosts))
                check_budget(home, submission, ask_again=request.ask_again)
        if action == "cancel":
            submission = submission.model_copy(update={"tally": home.tally(submission)})
        submission = home.queue.save(submission, requested=True)
        home.queue.set_local(submission.id, attempts=0)
        if submission.wants_calls:
            home.keys.store(submission.id, key)
    home.delete_unused_files(submission.id)
    return home.queue.get(submission.id) or submission
