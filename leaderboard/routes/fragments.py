"""The HTML that the site's script swaps in. These routes are internal, and change with the site."""

from collections.abc import Callable
from functools import cache as once
from typing import Any

from fastapi import APIRouter, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from plotly.offline import get_plotlyjs

from evaluator.cross_track import read_model_scores
from evaluator.errors import InputError
from leaderboard.pages.render import Page, Shelf, render
from leaderboard.pages.view import View
from leaderboard.routes.caching import HTML, Cache, Prepared
from leaderboard.routes.reading import find_judge
from leaderboard.routes.schemas import SubmissionStatus
from leaderboard.routes.submitting import on_disk
from submissions.board import Board
from submissions.errors import UnavailableError
from submissions.records import UNFINISHED

NEWEST = 200


def fragment_routes(board: Board, cache: Cache) -> APIRouter:
    router = APIRouter(prefix="/ui", include_in_schema=False)
    home, shelf = board.home, Shelf(board.home.tracks, board.standings)

    def page_of(request: Request) -> Page:
        view = View.parse(request.query_params.multi_items())
        track = home.track(find_judge(board, view.judge).benchmark if view.judge else view.benchmark)
        page = Page(
            shelf, track, view.model_copy(update={"benchmark": "" if track is home.track(None) else track.name})
        )
        if view.view not in page.look.views:
            raise InputError(f"{track.manifest.title} has no such view.")
        return page

    def or_error(build: Callable[[], str]) -> str:
        try:
            return build()
        except (InputError, UnavailableError) as error:
            return render("error.html", message=str(error))

    def own_panel(page: Page) -> dict[str, Any] | str | None:
        if page.view.view != "panel" or page.view.judge:
            return None
        members = [
            entry for member in dict.fromkeys(page.view.members) if (entry := page.find(member)) and not entry.reported
        ]
        if len(members) < 2:
            return None
        try:
            return page.track.combine([board.dataset.scores(entry) for entry in members])
        except InputError as error:
            return str(error)

    @router.get("/board")
    async def leaderboard(request: Request) -> Response:
        problems, site = board.notices(), site_url(request)

        def build() -> str:
            page = page_of(request)
            return render(
                "board.html",
                page=page,
                entry=page.find(page.view.judge),
                problems=problems,
                panel=own_panel(page),
                site=site,
            )

        state = tuple((board.standings(name).checksum, track.missing) for name, track in home.tracks.items())
        return await cache.respond(
            request, (state, problems, site, request.scope["query_string"]), lambda: Prepared(or_error(build), HTML)
        )

    @router.post("/cross-track")
    def cross_track(request: Request, file: UploadFile) -> Response:
        def build() -> str:
            notes: list[str] = []
            with on_disk(file) as path:
                instance = read_model_scores(path, home.settings, notes)
            return render("cross_track.html", cross=page_of(request).cross_track(instance), file_notes=notes)

        return HTMLResponse(or_error(build))

    @router.get("/queue")
    def queue(request: Request) -> Response:
        newest = home.queue.newest(NEWEST + 1)
        shown = {each.id: each for each in (*reversed(home.queue.with_status(*UNFINISHED)), *newest[:NEWEST])}
        rows = [SubmissionStatus.of(home, submission) for submission in shown.values()]
        return Prepared(render("queue.html", rows=rows, more=len(newest) > NEWEST), HTML).respond(request)

    @router.get("/about")
    def about(request: Request) -> Response:
        return Prepared(
            render("about.html", tracks=home.tracks, site=site_url(request), dataset=home.settings.dataset), HTML
        ).respond(request)

    @router.get("/plotly.js")
    def plotly(request: Request) -> Response:
        return _plotly().respond(request)

    return router


def site_url(request: Request) -> str:
    scheme = "https" if request.headers.get("x-forwarded-proto", "").startswith("https") else request.url.scheme
    return f"{scheme}://{request.url.netloc}"


@once
def _plotly() -> Prepared:
    return Prepared(get_plotlyjs(), "text/javascript", max_age=86_400)
