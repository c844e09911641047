"""A submission's own page, what can be done from it, and the list of one's own submissions."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from leaderboard.routes.address import site_url
from leaderboard.routes.pools import Pools
from leaderboard.routes.ui import forms
from leaderboard.routes.ui.forms import Posted, fragment
from leaderboard.routes.ui.fragments import NEWEST
from leaderboard.routes.ui.identity import Credentials
from leaderboard.routes.v1.schemas import SubmissionStatus
from leaderboard.routes.v1.submissions import perform
from leaderboard.views.submission import SubmissionPage
from submissions import service
from submissions.board import Board
from submissions.intake.access import Actor
from submissions.state.errors import RefusalError


def submission_page_routes(board: Board, credentials: Credentials, pools: Pools) -> APIRouter:
    router, home = forms.form_router(), board.home
    visitor = Depends(credentials.identify)

    def shown_to(actor: Actor, submission_id: str) -> tuple[SubmissionPage, SubmissionStatus]:
        submission, for_owner = service.find(board, actor, submission_id)
        status = SubmissionStatus.of(home, submission, for_owner=for_owner)
        return SubmissionPage(home, board.dataset.snapshot, submission, actor), status

    @router.get("/mine")
    def mine(actor: Annotated[Actor, visitor], ids: str = "") -> Response:
        """The visitor's submissions. An id is no proof of ownership, so this shows only what the public Queue does."""
        remembered = filter(None, map(home.queue.get, ids.split(",")[-NEWEST:]))
        owned = home.queue.owned_by(actor.user) if actor.user else []
        submissions = {submission.id: submission for submission in (*remembered, *owned)}
        rows = [SubmissionStatus.of(home, submission) for submission in submissions.values()]
        rows.sort(key=lambda row: row.received, reverse=True)
        return fragment(
            "queue.html", rows=rows, more=False, mine=True, signs_in=home.settings.on_space, title_of=home.title_of
        )

    @router.get("/submissions/{submission_id}")
    def submission_page(request: Request, submission_id: str, actor: Annotated[Actor, visitor]) -> Response:
        page, status = shown_to(actor, submission_id)
        return fragment("submission.html", page=page, status=status, site=site_url(request, home.settings))

    @router.get("/submissions/{submission_id}/{action}")
    def action_form(submission_id: str, action: str, actor: Annotated[Actor, visitor]) -> Response:
        page, status = shown_to(actor, submission_id)
        if action not in page.buttons:
            raise RefusalError(403, "You cannot do that with this submission as it stands.")
        return fragment("action.html", page=page, status=status, action=action, settings=home.settings)

    @router.post("/submissions/{submission_id}/{action}", status_code=204)
    async def act(submission_id: str, action: str, form: Posted, actor: Annotated[Actor, visitor]) -> None:
        fields = forms.action_fields(form, service.action_named(action).fields)
        await perform(board, pools, actor, submission_id, action, fields)

    return router
