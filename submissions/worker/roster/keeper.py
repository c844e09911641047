"""Keeps the board current: it reads the server's list, and takes the plan's next step.

A step changes the queue in one transaction, after its calls. So one that is cut short is simply taken again.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import Timeout

from evaluator.core.errors import DownloadError, InputError, UnreachableError
from evaluator.core.files import DISK_FULL, is_disk_full
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import NEEDS_PRICE, RunStoppedError
from evaluator.rechecking.recheck import TooFewScoresError
from submissions.dataset.storage import Storage
from submissions.intake import editing, roster_runs
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.roster import MONTH_SPENT, NO_GRANT, ModelRecord
from submissions.state.roster_file import Roster
from submissions.state.submission import BOARD, DetailChanges, Submission
from submissions.worker.roster import setbacks
from submissions.worker.roster.allowance import Allowance
from submissions.worker.roster.forecast import Work, workloads
from submissions.worker.roster.listing import Listing, ListingError, read_listing, store_listing, stored_listing
from submissions.worker.roster.plan import TO_DO, Plan, Step
from submissions.worker.roster.probes import Probes, Tried, is_another_model
from submissions.worker.roster.records import Records
from submissions.worker.roster.setbacks import DAY
from submissions.worker.roster.view import Trouble, current_plan

log = logging.getLogger(__name__)

LOOK_SECONDS = 60  # between plans, while the queue does not change
RETRY_SECONDS = 900  # after a fault of the server as a whole
SHORT_LIST_SECONDS = 3 * DAY  # a list that stays short for this long is believed
STALE_SECONDS = DAY  # after this long without a look at the model, its run goes on only after a recheck
SHORT_LIST = "Its server lists under half as many models as before. If that lasts for three days, it is accepted."
NO_TEXTS = "A benchmark's texts cannot be downloaded. It tries again by itself."
UNREACHABLE = "Its server cannot be found. Check base_url."
NO_MATCH = "Its patterns match none of its server's models. Check models and exclude."
ALL_SKIPPED = "It has measured no model, and skips every one. `judgeboard roster` gives the reasons."


class Keeper:
    def __init__(
        self, home: Home, roster: Roster, storage: Storage, allowance: Allowance, should_stop: Callable[[], bool]
    ) -> None:
        self._home, self._queue, self._roster, self._storage = home, home.queue, roster, storage
        self._allowance, self._should_stop = allowance, should_stop
        self._records = Records(home, roster, storage)
        self._probes = Probes(home, roster, storage, allowance, should_stop)
        self._listing: Listing | None = None  # None while the server gives none that can be trusted
        self._must_list = True
        self._list_at = self._resume_at = self._start_over_at = self._look_at = -math.inf
        self._seen_changes: int | None = None
        self._crash: str | None = None
        self._dead_end: str | None = None

    def problems(self) -> tuple[str, ...]:
        """Why the roster is stuck. They hold no URL, key or amount, since anyone may read them."""
        trouble = Trouble.of(self._home)
        found = (self._roster.key_problem, trouble.listing, trouble.calls or self._dead_end, self._crash)
        if problems := tuple(f"The roster is stuck. {problem}" for problem in dict.fromkeys(found) if problem):
            return problems
        return (self._allowance.problem,) if self._allowance.problem else ()

    def begin(self) -> bool:
        """Reads the list now, as after a start, and returns whether there is a step to take."""
        self._must_list = True
        self._list_at = self._resume_at = self._start_over_at = -math.inf
        with self._turn() as is_ours:
            return is_ours and self._next_step() is not None
        return False

    def step_if_due(self) -> None:
        changes, now = self._queue.facts().changes, time.time()
        if changes != self._seen_changes or now >= self._look_at:
            self._seen_changes, self._look_at = changes, now + LOOK_SECONDS
            if self.step():
                self._seen_changes = None

    def step(self) -> bool:
        """Returns whether it took one."""
        with self._turn() as is_ours:
            if is_ours and (step := self._next_step()):
                self._attempt(step)
                return True
        return False

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """False if another process has the turn. A failure holds up the roster, and nothing else."""
        lock = self._home.lock("roster")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            yield False
            return
        try:
            yield True
        except UnavailableError:  # the worker's other jobs report it
            self._resume_at = time.time() + LOOK_SECONDS
        except Exception as error:
            self._resume_at = time.time() + RETRY_SECONDS
            self._crash = DISK_FULL if is_disk_full(error) else f"Its job failed ({type(error).__name__}); see the log."
            log.warning("The roster is stuck. %s", self._crash, exc_info=not is_disk_full(error))
        finally:
            lock.release()

    def _next_step(self) -> Step | None:
        now = time.time()
        if now < self._resume_at or self._should_stop() or not self._storage.dataset.snapshot.loaded:
            return None
        self._crash = self._dead_end = None
        self._listing = self._current_listing()
        if self._listing is None:
            return None
        if now >= self._start_over_at:
            self._start_over_at = now + RETRY_SECONDS
            self._records.start_over()
        self._records.update(self._listing)
        steps = self._plan().steps
        self._dead_end = self._why_nothing_comes(self._listing, steps)
        if not any(s.action in ("running", *TO_DO) or (s.due and s.action in ("wait", "skip")) for s in steps):
            self._records.succeeded()  # nothing is held up
        if self._roster.key_problem or self._records.server_is_down or any(s.action == "running" for s in steps):
            return None
        return next((s for s in steps if s.action in TO_DO and s.model not in self._records.turned_away), None)

    def _why_nothing_comes(self, listing: Listing, steps: Sequence[Step]) -> str | None:
        if not any(map(self._roster.matches, listing.models)):
            return NO_MATCH
        return ALL_SKIPPED if all(step.action == "skip" and not step.submission for step in steps) else None

    def _plan(self, refund: float = 0) -> Plan:
        assert self._listing is not None
        return current_plan(self._home, self._roster, self._listing, self._allowance.left() + refund)

    def _current_listing(self) -> Listing | None:
        """From the home folder, where a `tick` beside the site may have left a newer one."""
        listing = None if Trouble.of(self._home).listing else stored_listing(self._home)
        if listing and not self._must_list and time.time() < listing.read_at + DAY:
            return listing
        return self._read_list() if time.time() >= self._list_at else None

    def _read_list(self) -> Listing | None:
        try:
            listing = read_listing(self._roster)
            self._check_length(listing)
        except InputError as error:
            problem = str(error) if isinstance(error, ListingError) else UNREACHABLE
            if problem != Trouble.of(self._home).listing:
                log.warning("The roster is stuck. %s", problem)
            Trouble.note(self._home, listing=problem)
            self._list_at = time.time() + RETRY_SECONDS
            return None
        store_listing(self._home, listing)
        Trouble.note(self._home, listing=None, short_since=None)
        self._must_list = False
        return listing

    def _check_length(self, listing: Listing) -> None:
        """After a lost disk, the models on the board stand for the earlier list."""
        if earlier := stored_listing(self._home):
            before = len(earlier.models)
        else:
            before = sum(bool(each.published_claims) and not each.retired for each in self._queue.owned_by(BOARD))
        if 2 * len(listing.models) < before:
            since = Trouble.of(self._home).short_since or time.time()
            Trouble.note(self._home, short_since=since)
            if time.time() - since < SHORT_LIST_SECONDS:
                raise ListingError(SHORT_LIST)

    def _attempt(self, step: Step) -> None:
        assert self._listing is not None
        left = self._allowance.left()
        self._records.note_listing(self._listing.models[step.model])
        try:
            self._take(step)
        except (UnavailableError, Timeout):
            self._resume_at = time.time() + LOOK_SECONDS
        except (DownloadError, UnreachableError) as error:
            self._resume_at = time.time() + RETRY_SECONDS
            Trouble.note(self._home, calls=NO_TEXTS if isinstance(error, DownloadError) else UNREACHABLE)
        except Exception as error:
            if is_disk_full(error):
                raise
            self._set_back(step, error, paid=self._allowance.left() < left)

    def _set_back(self, step: Step, error: Exception, *, paid: bool) -> None:
        fault, reason = None, str(error)
        if isinstance(error, RunStoppedError):
            fault = error.fault
        elif not isinstance(error, InputError):
            reason = f"The roster's job failed on it ({type(error).__name__})."
            log.error("%s: %s", step.model, reason)  # no traceback: it could hold the key
        if fault == MONTH_SPENT or self._should_stop():
            return
        if fault == NO_GRANT:
            self._resume_at = time.time() + LOOK_SECONDS
            return
        if fault == NEEDS_PRICE:  # it may have left the list
            self._must_list = True
        kind = setbacks.kind_of(fault)
        if step.action == "recheck":  # its rows stand, so it is not skipped
            kind = "passing"
        elif kind == "unusable" and isinstance(error, RunStoppedError) and not error.failed:
            kind = "refused"  # some replies gave a score, and five calls prove little
        if kind != "passing" and step.action != "resume":
            reason = f"It failed its trial. {reason}"
        self._records.failed(step.model, fault, reason, kind, paid=paid)

    def _take(self, step: Step) -> None:
        model, record = step.model, self._queue.roster().record(step.model)
        earlier = self._queue.get(roster_runs.submission_id(model))
        config = self._roster.config(model)
        if earlier and earlier.endpoint:  # an operator's retry may have set it
            config = config.model_copy(update={"max_tokens": earlier.endpoint.max_tokens})
        if earlier is None or step.action == "measure_again":
            self._measure(step, config, earlier)
        elif step.action == "recheck" or (step.benchmarks and _is_stale(record)):
            self._recheck(config, earlier, record)
        elif (name := self._free_name(config, earlier, step)) != earlier.details.name:
            editing.edit_details(self._home, self._storage, roster_runs.AS_BOARD, earlier.id, DetailChanges(name=name))
        elif step.action == "add":
            self._add(step, config, earlier, record)
        else:
            self._queue_run(earlier, roster_runs.continued_run(self._home, earlier, config, step.benchmarks))
            self._records.succeeded()  # or its next stop says otherwise

    def _free_name(self, config: JudgeConfig, earlier: Submission | None, step: Step) -> str:
        """A new name is also free where the model may go later."""
        others = earlier.benchmarks if earlier else self._roster.extras
        return roster_runs.free_name(self._home, config, earlier, [*others, *step.benchmarks])

    def _measure(self, step: Step, config: JudgeConfig, earlier: Submission | None) -> None:
        """The trial comes before the submission, so that a model that fails it leaves nothing in the queue."""
        model, left, work = step.model, self._allowance.left(), workloads(self._roster, self._home.benchmarks)
        with self._trial(config, step) as tried:
            self._queue.update_model(
                model,
                prompt_scale=tried.prompt_tokens
                / max(1, Work.total(work[each] for each in step.benchmarks).prompt_tokens),
                reply_tokens=tried.reply_tokens / max(1, tried.calls),
                tried_as=config.realization,
                served=tried.served,
                tried_at=time.time(),
                skip=None,
            )
            plan = self._plan(refund=left - self._allowance.left())  # the run reuses the trial's calls
            if corrected := next((each for each in plan.steps if each.model == model and each.action in TO_DO), None):
                name = self._free_name(config, earlier, corrected)
                run = roster_runs.fresh_run(earlier, config, name, corrected.benchmarks)
                assert self._listing is not None
                run = run.model_copy(update={"listed_year": self._listing.models[model].year})
                self._queue_run(earlier, run, tried, changed=False, measured_at=time.time(), calls_done=0, repeats=0)

    def _add(self, step: Step, config: JudgeConfig, earlier: Submission, record: ModelRecord) -> None:
        with self._trial(config, step) as tried:
            if is_another_model(record.served, tried.served):
                self._records.changed(step.model, "The server answers with another model.")
            else:
                self._queue_run(earlier, roster_runs.continued_run(self._home, earlier, config, step.benchmarks), tried)

    def _recheck(self, config: JudgeConfig, submission: Submission, record: ModelRecord) -> None:
        try:
            changes = self._probes.changes(config, submission, record.served)
        except TooFewScoresError:  # nothing to compare with, now or later
            changes = []
        else:
            self._records.succeeded()
        with self._queue.transaction():
            self._queue.update_model(config.model, rechecked_at=time.time())
            if submission.status == "published":
                self._queue.update_model(config.model, failures=0)
            if changes:
                self._records.changed(config.model, " ".join(changes))

    @contextmanager
    def _trial(self, config: JudgeConfig, step: Step) -> Iterator[Tried]:
        with TemporaryDirectory(prefix="judgeboard-") as folder:
            tried = self._probes.trial(config, step.benchmarks, Path(folder))
            self._records.succeeded()
            yield tried

    def _queue_run(
        self, earlier: Submission | None, run: Submission, tried: Tried | None = None, **noted: object
    ) -> None:
        """The run cannot start until it has the trial's calls. `noted` goes in the model's record."""
        assert run.endpoint is not None
        model = run.endpoint.model
        with self._home.run_lock(run.id):
            with self._queue.transaction():
                if self._should_stop() or not roster_runs.enqueue(self._home, earlier, run):
                    return
                record = self._queue.roster().record(model)
                noted = {"repeats": record.repeats + bool(record.incomplete), **noted}
                self._queue.update_model(model, submission=run.id, skip=None, incomplete=(), **noted)
            for name, file in tried.files.items() if tried else ():
                if name in run.runs:
                    self._home.run_folder(run.id).keep_review(Path(run.runs[name]).name, file)
        self._home.delete_unused_files(run.id)


def _is_stale(record: ModelRecord) -> bool:
    return time.time() - max(record.measured_at or 0, record.rechecked_at or 0) > STALE_SECONDS
