"""Keeps the roster's records in step with the server's list and with the board's runs. It makes no call."""

import hashlib
import logging
import time
from datetime import UTC, datetime

from evaluator.judges.failures import MODEL_CHANGED
from submissions.dataset.storage import Storage
from submissions.intake import editing
from submissions.intake.actions import CANCELLED
from submissions.intake.fields import DropFields
from submissions.intake.roster_runs import AS_BOARD, submission_id
from submissions.intake.rows import adopt
from submissions.state.home import Home
from submissions.state.roster import MONTH_SPENT, NOT_ON_ROSTER, ModelRecord, Skip
from submissions.state.roster_file import Roster
from submissions.state.submission import BOARD, Submission
from submissions.state.transitions import WAITING
from submissions.worker.roster import setbacks
from submissions.worker.roster.listing import ListedModel, Listing
from submissions.worker.roster.setbacks import Kind
from submissions.worker.roster.view import Trouble

log = logging.getLogger(__name__)

MANY = 3  # so many models that fail in a row show a fault of the server
MOST_REPEATS = 3  # of the calls that leave a published run without a rank
PROGRESS_CALLS = 50  # a run that made this many since its last stop has not failed twice in a row


class Records:
    def __init__(self, home: Home, roster: Roster, storage: Storage) -> None:
        self._home, self._queue, self._roster, self._storage = home, home.queue, roster, storage
        self.turned_away: set[str] = set()  # for the key or the credit, which is not held against a model
        self._failing: set[str] = set()  # for the first time, and with no success in between
        self.server_is_down = False

    def start_over(self) -> None:
        """Forgets what was held against the server, so that it is tried again."""
        self.turned_away.clear()
        self._failing.clear()
        self.server_is_down = False

    def update(self, listing: Listing) -> None:
        self._recover()
        for run in self._queue.with_status(*WAITING):
            if run.owner == BOARD and not self._home.serves(run):  # it would wait for ever, and every model behind it
                self._queue.advance(run, "paused", reason=NOT_ON_ROSTER, fault=NOT_ON_ROSTER)
        submissions = {each.id: each for each in self._queue.owned_by(BOARD)}
        for model, record in self._queue.roster().models.items():
            listed = listing.models.get(model)
            if listed:
                self._look_again(model, record, listed)
            if (submission := submissions.get(record.submission or "")) and submission.status not in WAITING:
                if submission.version != record.handled:
                    with self._queue.transaction():
                        self._queue.update_model(model, handled=submission.version)
                        self._take_outcome(model, record, submission)
                    self._give_up_extra(model, submission)
                if bool(submission.retired) == bool(listed):
                    self._retire(model, submission.id, retired=not listed)

    def note_listing(self, listed: ListedModel) -> None:
        """For a model that is about to be called."""
        self._queue.update_model(listed.id, listed=self._digest(listed))

    def succeeded(self) -> None:
        """The server has answered some model's calls."""
        self._failing.clear()
        Trouble.note(self._home, calls=None)

    def changed(self, model: str, why: str) -> None:
        log.info("%s has changed, and will be measured again. %s", model, why)
        self._queue.update_model(model, changed=True, skip=None, incomplete=())

    def failed(self, model: str, fault: str | None, reason: str, kind: Kind, *, paid: bool) -> None:
        """Leaves the model alone for a while, unless the server is to blame."""
        if fault in setbacks.SERVER_FAULTS:
            self.turned_away.add(model)
            self.server_is_down = len(self.turned_away) >= MANY
            Trouble.note(self._home, calls=setbacks.SERVER_FAULTS[fault])
            return
        failures, now = self._queue.roster().record(model).failures, time.time()
        if not paid and setbacks.may_be_the_server(fault, reason):
            self._failing |= set() if failures else {model}
            if len(self._failing) >= MANY:
                self.server_is_down = kind == "passing"
                Trouble.note(self._home, calls=setbacks.MANY_FAIL)
            if Trouble.of(self._home).calls:
                failures = 0
        until = now + setbacks.wait_after(kind, failures, paid=paid)
        # A due recheck waits for `not_before` alone.
        skip = None if kind == "passing" else Skip(reason=reason, until=until)
        not_before = until if skip is None else 0
        self._queue.update_model(
            model, skip=skip, not_before=not_before, failures=failures + 1, failed_at=now, why_waiting=reason
        )
        log.info("%s is left for %.0f hours. %s", model, (until - now) / setbacks.HOUR, fault or "")

    def _recover(self) -> None:
        """A row of the board's counts as measured, even if the queue or the record of it was lost."""
        snapshot, known = self._storage.dataset.snapshot, self._queue.roster()
        models = {row.judge.asked_model for row in snapshot.entries.values() if row.by_board}
        models |= {each.endpoint.model for each in self._queue.owned_by(BOARD) if each.endpoint}
        for model in filter(None, models):
            own_id = submission_id(model)
            if self._queue.get(own_id) is None and (rows := snapshot.rows_of(own_id)):
                adopt(self._queue, own_id, rows)
            if known.record(model).submission is None:
                self._queue.update_model(model, submission=own_id)

    def _look_again(self, model: str, record: ModelRecord, listed: ListedModel) -> None:
        """A new listing ends a skip. What a trial showed of a model that was never run grows old too."""
        age, is_relisted = time.time() - record.failed_at, record.listed != self._digest(listed)
        if is_relisted and (record.next_call or record.overrun):  # they were at the earlier price
            self._queue.update_model(model, next_call=0, overrun=0)
        if record.skip and is_relisted and age >= setbacks.wait_after_relisting(record.failures):
            self._queue.update_model(model, skip=None)
        if record.submission is None and record.served and time.time() - record.tried_at > setbacks.LONGEST:
            self._queue.update_model(model, served=())

    def _take_outcome(self, model: str, record: ModelRecord, submission: Submission) -> None:
        if submission.status == "published":
            self.succeeded()
            self._take_published(model, record, submission)
            return
        fault, tally = submission.fault, submission.tally
        is_for_operator = submission.status in ("held", "withdrawn") or submission.was_rejected or submission.loss
        if is_for_operator or fault in (CANCELLED, MONTH_SPENT, NOT_ON_ROSTER):
            return
        done = tally.done if tally else 0
        if fault == MODEL_CHANGED:
            self.changed(model, fault)
            if record.restarts:  # it may change in every run
                wait = setbacks.wait_after("refused", record.restarts, paid=True)
                self._queue.update_model(model, not_before=time.time() + wait, why_waiting=fault)
            self._queue.update_model(model, restarts=record.restarts + 1)
            return
        if done >= record.calls_done + PROGRESS_CALLS:
            self._queue.update_model(model, failures=0)
        self._queue.update_model(model, calls_done=done)
        kind = setbacks.kind_of(fault, tally)
        self.failed(model, fault, submission.reason or "", kind, paid=False)  # a run keeps what it has paid for

    def _take_published(self, model: str, record: ModelRecord, submission: Submission) -> None:
        """Calls that failed are made again a few times, if they have cost the model a rank."""
        unranked = {row.benchmark for row in self._storage.dataset.snapshot.rows_of(submission.id) if row.reason}
        has_curable = submission.tally and setbacks.CURABLE & submission.tally.unscored.keys()
        incomplete = tuple(sorted(unranked)) if has_curable and record.repeats < MOST_REPEATS else ()
        self._queue.update_model(model, failures=0, restarts=0, calls_done=0, incomplete=incomplete)
        if incomplete:
            wait = setbacks.DAY / 2 * setbacks.GROWTH**record.repeats
            why = "Too many of its calls failed for a rank."
            self._queue.update_model(model, not_before=time.time() + wait, why_waiting=why)

    def _give_up_extra(self, model: str, run: Submission) -> None:
        """A further benchmark that the model cannot judge must not keep its other rows from being rechecked."""
        unscored = [part.benchmark for part in run.parts_at("unscored")]
        is_lasting = run.status in ("paused", "failed") and setbacks.kind_of(run.fault, run.tally) == "unusable"
        if is_lasting and unscored and set(unscored) <= set(self._roster.extras):
            editing.drop_benchmark(self._home, self._storage, AS_BOARD, run.id, DropFields(benchmark=unscored[0]))
            if current := self._queue.get(run.id):
                self._queue.update_model(model, skip=None, failures=0, handled=current.version)

    def _retire(self, model: str, own_id: str, *, retired: bool) -> None:
        day = datetime.now(UTC).date().isoformat() if retired else None
        with self._queue.transaction():
            if (current := self._queue.get(own_id)) and current.status not in (*WAITING, "withdrawn"):
                saved = self._queue.save(current.model_copy(update={"retired": day}), requested=True)
                if self._queue.roster().record(model).handled == current.version:
                    self._queue.update_model(model, handled=saved.version)

    def _digest(self, listed: ListedModel) -> str:
        """Without `created`, which some servers set to the time of the request."""
        described = listed.model_dump_json(exclude={"created"}), self._roster.price(listed.id), self._roster.base_url
        return hashlib.sha256(repr((*described, self._roster.realization)).encode()).hexdigest()[:8]
