"""The HTML that the site's script swaps in. These routes are internal, and change with the site."""

from collections.abc import Callable
from functools import cache as once

from fastapi import APIRouter, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from plotly.offline import get_plotlyjs
from starlette.concurrency import run_in_threadpool

from evaluator.analysis.cross_track import read_model_scores
from evaluator.core.errors import DownloadError, InputError
from leaderboard.routes.caching import HTML, Cache, Prepared
from leaderboard.routes.reading import find_judge
from leaderboard.routes.schemas import SubmissionStatus
from leaderboard.routes.submitting import on_disk
from leaderboard.views.overview import Overview
from leaderboard.views.page import Benchmarks, Page
from leaderboard.views.panels import OwnPanel, own_panel
from leaderboard.views.render import render
from leaderboard.views.view import View
from submissions.board import Board
from submissions.state.errors import UnavailableError
from submissions.state.transitions import UNFINISHED

NEWEST = 200


def fragment_routes(board: Board, cache: Cache) -> APIRouter:
    router = APIRouter(prefix="/ui", include_in_schema=False)
    home, benchmarks = board.home, Benchmarks(board.home.tracks, board.leaderboard)

    def view_of(request: Request) -> View:
        # An operator who names benchmarks has chosen the first screen.
        bare = "table" if home.settings.benchmarks else "overview"
        return View.parse(request.query_params.multi_items(), bare=bare)

    def page_of(view: View) -> Page:
        track = home.track(find_judge(board, view.judge).benchmark if view.judge else view.benchmark)
        # Every link names its benchmark, since one that named nothing would lead to the overview.
        page = Page(benchmarks, track, view.model_copy(update={"benchmark": track.name}))
        if view.view not in page.presentation.views:
            raise InputError(f"{track.manifest.title} has no such view.")
        return page

    def or_error(build: Callable[[], str]) -> str:
        try:
            return build()
        except DownloadError:
            raise
        except InputError as error:
            return render("error.html", message=str(error))

    def measured_panel(page: Page) -> OwnPanel:
        return own_panel(page, board.dataset.scores)

    @router.get("/board")
    async def leaderboard(request: Request) -> Response:
        shared = {"problems": board.notices(), "sync_status": board.sync_status, "site": site_url(request)}

        def draw(panel_of: Callable[[Page], OwnPanel]) -> str:
            view = view_of(request)
            if view.view == "overview":
                return render("overview.html", overview=Overview(benchmarks), tracks=home.tracks, **shared)
            page = page_of(view)
            return render("board.html", page=page, entry=page.find(view.judge), panel=panel_of(page), **shared)

        state = tuple(
            (board.leaderboard(name).checksum, track.benchmark.needs_download) for name, track in home.tracks.items()
        )
        key = (state, *shared.values(), request.scope["query_string"])
        try:
            return await cache.respond(request, key, lambda: Prepared(or_error(lambda: draw(measured_panel)), HTML))
        except (DownloadError, UnavailableError) as error:
            # A panel's scores may well be there on the next try, so this page is never kept.
            refusal = str(error)
            return HTMLResponse(await run_in_threadpool(draw, lambda _: refusal), headers={"Cache-Control": "no-store"})

    @router.post("/cross-track")
    def cross_track(request: Request, file: UploadFile) -> Response:
        def build() -> str:
            notes: list[str] = []
            with on_disk(file) as path:
                instance = read_model_scores(path, home.settings, notes)
            return render("cross_track.html", cross=page_of(view_of(request)).cross_track(instance), file_notes=notes)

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
