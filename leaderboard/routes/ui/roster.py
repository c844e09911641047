"""The roster's part of the Queue tab."""

import threading
from typing import Annotated

from cachetools import TTLCache, cached
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse

from leaderboard.routes.caching import HTML, CachedResponse
from leaderboard.routes.pools import Pools
from leaderboard.routes.ui.forms import form_router, fragment
from leaderboard.routes.ui.identity import Credentials
from leaderboard.views.render import render
from leaderboard.views.roster import RosterPage
from submissions.board import Board
from submissions.intake.access import Actor, is_operator
from submissions.worker.roster.view import RosterView

PLAN_SECONDS = 2


def roster_routes(board: Board, credentials: Credentials, pools: Pools) -> APIRouter:
    router, home = form_router(), board.home

    # Visitors share the plan, but never the HTML, which depends on who asks.
    @cached(
        TTLCache(maxsize=1, ttl=PLAN_SECONDS), key=lambda: home.queue.facts().changes, condition=threading.Condition()
    )
    def current() -> RosterView | None:
        return board.roster_view()

    @router.get("/roster")
    async def roster(request: Request, actor: Annotated[Actor, Depends(credentials.identify)]) -> Response:
        def draw() -> Response:
            if (view := current()) is None:
                return HTMLResponse("")
            page = RosterPage(view, home.title_of, is_operator(home, actor))
            if page.for_operator:
                return fragment("roster.html", page=page)
            return CachedResponse(render("roster.html", page=page), HTML).respond(request)

        return await pools.pages.run(draw)

    return router
