"""What a submission's page offers, and to whom."""

from dataclasses import dataclass
from functools import cached_property

from evaluator.benchmarks.groups import SUITE
from evaluator.core.scores import NO_VERDICT, Cause
from evaluator.judges.failures import MODEL_CHANGED
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.dataset.overall import judge_id, judge_key
from submissions.intake import access
from submissions.intake.access import Actor
from submissions.intake.versions import published_version, version_to_edit
from submissions.state.home import Home
from submissions.state.submission import BOARD, RunTotals, Submission
from submissions.state.transitions import WAITING

BUTTONS = {
    "full": "Continue to the full run",
    "retry": "Resume",
    "again": "Ask again",
    "settings": "Correct the settings",
    "replace": "Replace the scores",
    "add": "Add a benchmark",
    "drop": "Drop a benchmark",
    "edit": "Edit the details",
    "revert": "Go back to the published version",
    "cancel": "Cancel the run",
    "release": "Release",
    "reject": "Reject",
    "withdraw": "Withdraw",
    "remove": "Remove",
}


def suite_on(home: Home) -> tuple[str, ...]:
    """The suite's benchmarks, or none on a board that lacks one of them."""
    return SUITE if home.benchmarks.keys() >= set(SUITE) else ()


@dataclass(frozen=True)
class SubmissionPage:
    """One submission, as one visitor sees it. Intake decides what is allowed; this only chooses what to show."""

    home: Home
    snapshot: Snapshot
    submission: Submission
    actor: Actor

    @property
    def is_owner(self) -> bool:
        return self.actor.owns(self.submission)

    @property
    def token(self) -> str | None:
        """The visitor's token, if it is this submission's."""
        return self.actor.token if Actor(token=self.actor.token).owns(self.submission) else None

    @property
    def rows(self) -> tuple[Entry, ...]:
        return self.snapshot.rows_of(self.submission.id)

    @property
    def has_earlier_rows(self) -> bool:
        return published_version(self.submission, self.rows) is not None

    @property
    def to_edit(self) -> Submission:
        return version_to_edit(self.submission, self.rows)

    @property
    def read_as_lower(self) -> list[str]:
        """The titles of the benchmarks in whose files lower scores were better."""
        return [self.title_of(part.benchmark) for part in self.submission.parts if part.lower_is_better]

    @property
    def is_preview(self) -> bool:
        endpoint = self.submission.endpoint
        return bool(endpoint and endpoint.instructions)

    @cached_property
    def tally(self) -> RunTotals:
        return self.home.tally(self.submission)

    @property
    def model_changed(self) -> bool:
        return self.submission.fault == MODEL_CHANGED

    @property
    def tally_if_asked_again(self) -> RunTotals:
        return self.home.tally(self.submission, ask_again=True)

    @property
    def unreadable(self) -> int:
        return sum(self.tally.unscored.get(cause.label, 0) for cause in NO_VERDICT)

    @property
    def suite(self) -> tuple[str, ...]:
        return suite_on(self.home)

    @property
    def waiting_benchmarks(self) -> list[str]:
        """Those on which it has no row yet."""
        if self.submission.status in ("published", "withdrawn"):
            return []
        return [name for name in self.submission.benchmarks if name not in {row.benchmark for row in self.rows}]

    @property
    def missing_from_suite(self) -> list[str]:
        """The suite's benchmarks on which it has no ranked row."""
        ranked = {row.benchmark for row in self.rows if row.reason is None}
        return [name for name in self.suite if name not in ranked]

    @property
    def overall_id(self) -> str:
        """Its judge in the Overall view, once it has a ranked row on the suite."""
        return next(judge_id(judge_key(row)) for row in self.rows if row.reason is None and row.benchmark in SUITE)

    @property
    def addable(self) -> list[str]:
        return [name for name in self.home.benchmarks if name not in self.submission.benchmarks]

    def title_of(self, benchmark: str) -> str:
        return self.home.title_of(benchmark)

    @property
    def buttons(self) -> dict[str, str]:
        offered = self._owners_actions() if self.is_owner else set()
        if access.is_operator(self.home, self.actor):
            offered |= self._operators_actions()
        return {action: label for action, label in BUTTONS.items() if action in offered}

    def _owners_actions(self) -> set[str]:
        submission = self.submission
        if submission.removed:
            return set()
        actions = set() if submission.status == "withdrawn" else {"edit", "withdraw"}
        if not self.home.serves(submission):
            return actions - {"edit"}
        actions.add("settings" if submission.endpoint else "replace")
        if submission.status != "withdrawn" and self.addable and not submission.has_several_judges:
            actions.add("add")
        if submission.status != "withdrawn" and len(self.to_edit.benchmarks) > 1:
            actions.add("drop")
        if self.has_earlier_rows and (submission.wants_calls or submission.status not in WAITING):
            actions.add("revert")
        if submission.wants_calls:
            actions.add("cancel")
        if submission.status in ("paused", "failed") and (submission.endpoint or submission.scored):
            actions.add("retry")
        if submission.status == "published" and self.is_preview:
            actions.add("full")
        if submission.status == "published" and self.tally.unscored.keys() - {Cause.REFUSED.label}:
            actions.add("again")
        return actions

    def _operators_actions(self) -> set[str]:
        if self.submission.removed:
            return set()
        actions = {"release", "reject", "remove"} if self.submission.status == "held" else {"remove"}
        if self.submission.owner == BOARD:  # its judge and benchmarks are the roster's to choose
            actions |= self._owners_actions() & {"edit", "retry", "cancel", "withdraw"}
        return actions
