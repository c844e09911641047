"""The routes that take submissions and act on them. Only headers authorise: a cookie never does."""

import dataclasses
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Header, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from evaluator.reading.columns import Vocabulary
from evaluator.reading.judges import ReadOptions
from leaderboard.routes.schemas import REFUSALS, EndpointBody, FileForm, ReceiptBody, SubmissionStatus
from submissions.intake import accept, access, actions
from submissions.intake.access import Actor
from submissions.state.home import Home
from submissions.state.submission import Details

_bearer = HTTPBearer(auto_error=False, description="A Hub token. Needed to submit on a Space, and to moderate.")


@contextmanager
def on_disk(upload: UploadFile) -> Iterator[Path]:
    """The upload under a name of ours, deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as folder:
        with (path := Path(folder, "upload")).open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        yield path


def submission_routes(home: Home) -> APIRouter:
    router = APIRouter(tags=["submissions"], responses=REFUSALS)

    def identify(
        credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
        x_receipt_token: Annotated[str | None, Header()] = None,
    ) -> Actor:
        signs_in = credentials and (home.settings.on_space or home.settings.operators)
        return Actor(
            user=access.hub_user(credentials.credentials) if credentials and signs_in else None, token=x_receipt_token
        )

    def details_of(body: Details) -> Details:
        return Details(**body.model_dump(include=set(Details.model_fields)))

    @router.post("/submissions", status_code=202)
    def submit_file(
        form: Annotated[FileForm, Form(media_type="multipart/form-data")], actor: Annotated[Actor, Depends(identify)]
    ) -> ReceiptBody:
        """Checks a score file, stores it and queues it."""
        options = ReadOptions(
            realization=form.realization,
            lower_is_better=form.lower_is_better,
            encoding=form.encoding,
            vocabulary=Vocabulary.parse(form.column),
        )
        with on_disk(form.file) as path:
            receipt = accept.accept_file(
                home, actor, form.benchmark, path, details_of(form), options, replaces=form.replaces
            )
        return ReceiptBody(**dataclasses.asdict(receipt))

    @router.post("/endpoints", status_code=202)
    def submit_endpoint(body: EndpointBody, actor: Annotated[Actor, Depends(identify)]) -> ReceiptBody:
        """Queues a run against an OpenAI-compatible endpoint, on one or more benchmarks."""
        receipt = accept.accept_endpoint(
            home, actor, body.benchmarks, body.endpoint, body.key, details_of(body), replaces=body.replaces
        )
        return ReceiptBody(**dataclasses.asdict(receipt))

    @router.get("/submissions")
    def queue() -> list[SubmissionStatus]:
        """Every submission, newest first."""
        return [SubmissionStatus.of(home, submission) for submission in home.queue.newest()]

    @router.get("/submissions/{submission_id}")
    def status(submission_id: str, x_receipt_token: Annotated[str | None, Header()] = None) -> SubmissionStatus:
        """A submission's status, and the reason for it."""
        submission = access.find(home, submission_id)
        return SubmissionStatus.of(home, submission, for_owner=Actor(token=x_receipt_token).owns(submission))

    @router.post("/submissions/{submission_id}/{action}")
    def act(
        submission_id: str,
        action: Literal["retry", "cancel", "withdraw", "release", "reject", "remove"],
        actor: Annotated[Actor, Depends(identify)],
        request: actions.Request | None = None,
    ) -> SubmissionStatus:
        """The owner may retry, cancel or withdraw; an operator may release, reject or remove."""
        return SubmissionStatus.of(home, actions.act(home, actor, submission_id, action, request or actions.Request()))

    return router
