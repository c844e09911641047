"""The shapes that the routes take and give, for validation and for the OpenAPI description."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Request, UploadFile
from pydantic import BaseModel, Field, PlainSerializer

from evaluator.core.options import FLAGS_HEADER, with_flags
from evaluator.core.scores import Usage
from evaluator.judges.config import JudgeConfig
from evaluator.judges.progress import Progress
from evaluator.options import ReadingOptions
from evaluator.rows import Origin
from leaderboard.views.wording import with_request_fields
from submissions.dataset.layout import Snapshot
from submissions.intake.fields import RequestFields
from submissions.state import removal
from submissions.state.home import Home
from submissions.state.submission import BOARD, DetailChanges, RunTotals, Submission
from submissions.state.transitions import Status

_wording: ContextVar[Callable[[str], str]] = ContextVar("wording", default=with_request_fields)
Message = Annotated[str, PlainSerializer(lambda message: _wording.get()(message), return_type=str)]


def wording_for(request: Request) -> Callable[[str], str]:
    """Renders a message's options as its caller sets them."""
    return with_flags if FLAGS_HEADER in request.headers else with_request_fields


async def use_callers_wording(request: Request) -> None:
    """A dependency of the routes that give a `Message`. It is async, so that it runs in the request's own context."""
    _wording.set(wording_for(request))


class Error(BaseModel):
    error: str = Field(description="Every problem, one a line, each with its cure.")


REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Error}, 503: {"model": Error}}


class BenchmarkSummary(BaseModel):
    name: str
    title: str
    track: str
    signature: str
    ready: bool = Field(description="False until its data has been downloaded, which happens on first use.")
    task: str | None
    language: str | None
    rated: str | None = Field(description="What people were asked to rate.")
    licence: str | None
    citation: str | None
    url: str | None


class FileForm(ReadingOptions, DetailChanges, RequestFields, frozen=True):
    file: UploadFile
    benchmark: str | None = Field(
        default=None, description="Default: the board's first, or else the one that the file fits. A zip may hold many."
    )
    replaces: str | None = Field(default=None, description="The id of your submission that this one replaces.")
    keep_others: bool | None = Field(
        default=None, description="Whether a replacement keeps the other benchmarks. Default: if it has several."
    )


class EndpointBody(DetailChanges, RequestFields, frozen=True):
    endpoint: JudgeConfig
    key: str = Field(default="", repr=False)
    benchmarks: list[str] = Field(default=[], max_length=100)
    replaces: str | None = None
    keep_calls: bool = Field(default=True, description="Whether the same model at a new URL keeps its paid calls.")


class ReceiptBody(BaseModel):
    id: str
    token: str | None = Field(description="Proves ownership. Send it back as X-Receipt-Token.")
    reached_hub: bool | None
    notes: list[Message]


class Removal(BaseModel):
    """A row that the operator has taken down, apart from the rest of its submission."""

    id: str
    name: str
    benchmark: str
    reason: Message | None


class PublishedRow(BaseModel):
    id: str
    name: str
    benchmark: str
    ranked: bool
    reason: Message | None = Field(description="Why it has no rank.")


class Calls(BaseModel):
    """How far a run has come on one benchmark."""

    done: int
    total: int
    unscored: dict[str, int] = Field(description="By cause.")


class SubmissionStatus(BaseModel):
    id: str
    name: str
    status: Status
    reason: Message | None
    progress: str | None
    reached_hub: bool | None = Field(description="Whether it would survive a lost disk; null without a Hub dataset.")
    origin: Origin
    benchmarks: tuple[str, ...]
    submitter: str | None = Field(description="The Hub user who owns it, if one does.")
    by_board: bool = Field(default=False, description="Whether the board submitted it itself, from its roster.")
    retired: str | None = Field(default=None, description="The day on which the roster's server stopped listing it.")
    received: datetime
    trial: Message | None = Field(default=None, description="A run's sample replies and forecast, for its owner only.")
    spent: Usage | None = Field(default=None, description="What its runs have used, for its owner only.")
    tokens_needed: int | None = Field(
        default=None, description="An estimate for the rest of a run, for its owner only."
    )
    unscored: dict[str, int] | None = Field(default=None, description="Its calls without a score, by cause. The same.")
    removed_rows: list[Removal] | None = Field(default=None, description="For its owner only.")
    calls: dict[str, Calls] | None = Field(default=None, description="A run's calls by benchmark, for its owner only.")
    rows: list[PublishedRow] | None = Field(default=None, description="Its rows on the board. Null in the list of all.")

    @classmethod
    def of(
        cls, home: Home, submission: Submission, snapshot: Snapshot | None = None, *, for_owner: bool = False
    ) -> "SubmissionStatus":
        local = home.queue.local(submission.id)
        hidden = submission.removed and not for_owner  # the name itself may be why it was removed
        tally = home.tally(submission) if for_owner and submission.endpoint else None
        return cls(
            **submission.model_dump(include={"id", "status", "origin", "retired"}),
            benchmarks=submission.benchmarks,
            reason=submission.reason if for_owner else submission.public_reason,
            name="(removed)" if hidden else submission.details.name,
            progress=_progress(submission, tally or submission.tally, local.progress),
            reached_hub=home.reached_hub(submission),
            submitter=None if hidden or submission.owner == BOARD else submission.owner,
            by_board=submission.owner == BOARD,
            received=datetime.fromtimestamp(submission.accepted[-1], UTC),
            trial=local.trial if for_owner else None,
            spent=tally.spent if tally else None,
            tokens_needed=tally.tokens_needed if tally else None,
            unscored=tally.unscored if tally else None,
            removed_rows=_removals(home, submission) if for_owner else None,
            calls=_calls(home, submission) if tally else None,
            rows=_rows(snapshot, submission) if snapshot else None,
        )

    @classmethod
    def of_removal(cls, home: Home, record: removal.Removal) -> "SubmissionStatus":
        """The reply to `remove` has this shape for a single row too."""
        return cls(
            id=record.id,
            name=record.name,
            status="withdrawn",
            reason=record.reason,
            progress=None,
            reached_hub=record.id in {each.id for each in home.durable_removals()} if home.settings.dataset else None,
            origin=record.origin,
            benchmarks=(record.benchmark,),
            submitter=None,
            received=datetime.fromtimestamp(record.at, UTC),
        )


def _calls(home: Home, submission: Submission) -> dict[str, Calls]:
    counts = home.run_folder(submission.id).counts(submission, home.benchmarks)
    return {name: Calls(**each._asdict()) for name, each in counts.items()}


def _rows(snapshot: Snapshot, submission: Submission) -> list[PublishedRow]:
    return [
        PublishedRow(id=row.id, name=row.judge.name, benchmark=row.benchmark, ranked=not row.reason, reason=row.reason)
        for row in (() if submission.status == "withdrawn" else snapshot.rows_of(submission.id))
    ]


def _removals(home: Home, submission: Submission) -> list[Removal]:
    return [
        Removal(id=row_id, name=record.name, benchmark=record.benchmark, reason=record.reason)
        for row_id, record in home.queue.removals_from(submission.id).items()
    ]


def _progress(submission: Submission, tally: RunTotals | None, latest: str | None) -> str | None:
    """`latest` is what the run last said of itself."""
    if submission.wants_calls:
        return latest
    if submission.status == "paused" and tally:
        return str(Progress(tally.done, tally.total, None))
    return None
