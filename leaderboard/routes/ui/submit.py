"""The Submit tab: its forms, the review step, and submitting what was reviewed."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Header, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from starlette.datastructures import FormData

from evaluator.core.errors import InputError
from evaluator.judges.config import JudgeConfig
from leaderboard.routes.address import site_url
from leaderboard.routes.pools import Pools
from leaderboard.routes.ui import forms
from leaderboard.routes.ui.forms import Posted, fragment, text
from leaderboard.routes.ui.identity import Credentials
from leaderboard.routes.v1.schemas import EndpointBody, FileForm
from leaderboard.routes.v1.submissions import on_disk
from leaderboard.views.submission import suite_on
from submissions import service
from submissions.board import Board
from submissions.intake.accept import Receipt
from submissions.intake.access import Actor, find_owned

Way = Literal["file", "endpoint"]
Key = Annotated[str, Header(max_length=200)]
ENDPOINT_FIELDS = {*EndpointBody.model_fields, *JudgeConfig.model_fields, *forms.PROPOSED, "chooses_benchmarks"} - {
    "endpoint"
}


def submit_tab_routes(board: Board, credentials: Credentials, pools: Pools) -> APIRouter:
    router, home = forms.form_router(), board.home
    visitor = Depends(credentials.identify)
    pool_of = {"file": pools.uploads, "endpoint": pools.endpoints}

    @router.get("/submit")
    def way_in(request: Request, actor: Annotated[Actor, visitor]) -> Response:
        return fragment(
            "submit.html",
            benchmarks=home.benchmarks,
            suite=suite_on(home),
            settings=home.settings,
            user=actor.user,
            site=site_url(request, home.settings),
        )

    def reviewed(way: Way, form: FormData, actor: Actor) -> Response:
        with _request(board, actor, way, form) as request:
            review = service.review(board, actor, request)
        return fragment(
            f"review_{way}.html",
            review=review.findings,
            draft=review.draft,
            suite=suite_on(home),
            benchmarks=home.benchmarks,
            key=secrets.token_hex(16),  # so that whatever follows from one review is one submission
            content=review.digest,
        )

    def submitted(way: Way, form: FormData, actor: Actor, key: str) -> Response:
        with _request(board, actor, way, form) as request:
            return _as_json(service.submit(board, actor, request, key))

    @router.post("/review/{way}")
    async def review(way: Way, form: Posted, actor: Annotated[Actor, visitor]) -> Response:
        return await pool_of[way].run(partial(reviewed, way, form, actor))

    @router.post("/submit/{way}")
    async def submit(way: Way, form: Posted, actor: Annotated[Actor, visitor], idempotency_key: Key) -> Response:
        return await pool_of[way].run(partial(submitted, way, form, actor, idempotency_key))

    @router.post("/receipt")
    def lost_receipt(form: Posted, actor: Annotated[Actor, visitor], idempotency_key: Key) -> Response:
        """For a page that was closed before the reply came. It has the review's key and digest, but not the form."""
        return _as_json(service.lost_receipt(board, actor, idempotency_key, text(form, "content")))

    return router


@contextmanager
def _request(board: Board, actor: Actor, way: Way, form: FormData) -> Iterator[service.Request]:
    sent = [
        (name, value) for name, value in form.multi_items() if isinstance(value, str) and name not in forms.PROPOSED
    ]
    if way == "endpoint":
        yield _endpoint_request(board, actor, form, sent)
        return
    forms.check_fields(form, FileForm.model_fields)
    upload = form.get("file")
    if upload is None or isinstance(upload, str) or not upload.filename:
        raise InputError("Choose a score file.")
    with on_disk(UploadFile(upload.file)) as path:
        yield service.FileRequest(
            file=path,
            file_name=upload.filename,
            benchmark=text(form, "benchmark") or None,
            details=forms.details(form),
            options=forms.read_options(form),
            replaces=text(form, "replaces") or None,
            keep_others=True if "keep_others" in form else None,
            sent=sent,
        )


def _endpoint_request(board: Board, actor: Actor, form: FormData, sent: object) -> service.EndpointRequest:
    forms.check_fields(form, ENDPOINT_FIELDS)
    replaces = text(form, "replaces") or None
    earlier = find_owned(board.home, actor, replaces) if replaces else None
    shows_benchmarks = not replaces or "chooses_benchmarks" in form
    benchmarks = tuple(map(str, form.getlist("benchmarks"))) if shows_benchmarks else ()
    if shows_benchmarks and not benchmarks:
        raise InputError("Tick at least one benchmark.")
    config = forms.judge_config(form, earlier.endpoint if earlier else None)
    return service.EndpointRequest(
        config=config,
        key=text(form, "key"),
        benchmarks=benchmarks,
        details=forms.details(form, default_name=config.model),
        replaces=replaces,
        keep_calls="keep_calls" in form,
        sent=sent,
    )


def _as_json(receipt: Receipt) -> Response:
    return JSONResponse({"id": receipt.id, "token": receipt.token}, 202, {"Cache-Control": "no-store"})
