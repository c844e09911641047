"""HTML fragments and assets: the queue, the About tab with its BibTeX, and the scripts."""

from datetime import UTC, datetime
from functools import cache as once

from fastapi import APIRouter, HTTPException, Request, Response
from plotly.offline import get_plotlyjs

from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from leaderboard.routes.address import site_url
from leaderboard.routes.caching import HTML, CachedResponse
from leaderboard.routes.v1.schemas import SubmissionStatus
from leaderboard.views.citation import bibtex
from leaderboard.views.render import MODULES, render
from submissions.board import Board
from submissions.state.transitions import UNFINISHED

NEWEST = 200


def fragment_routes(board: Board) -> APIRouter:
    router = APIRouter(prefix="/ui", include_in_schema=False)
    home = board.home
    modules = {name: CachedResponse(source, "text/javascript") for name, source in MODULES.items()}

    @router.get("/queue")
    def queue(request: Request) -> Response:
        newest = home.queue.newest(NEWEST + 1)
        shown = {each.id: each for each in (*reversed(home.queue.with_status(*UNFINISHED)), *newest[:NEWEST])}
        rows = [SubmissionStatus.of(home, submission) for submission in shown.values()]
        html = render("queue.html", rows=rows, more=len(newest) > NEWEST, title_of=home.title_of)
        return CachedResponse(html, HTML).respond(request)

    @router.get("/about")
    def about(request: Request) -> Response:
        site = site_url(request, home.settings)
        html = render("about.html", benchmarks=home.benchmarks, site=site, dataset=home.settings.dataset)
        return CachedResponse(html, HTML).respond(request)

    @router.get("/static/{name}")
    async def module(request: Request, name: str) -> Response:
        if name not in modules:
            raise HTTPException(404, "There is no such script.")
        return modules[name].respond(request)

    @router.get("/plotly.js")
    def plotly(request: Request) -> Response:
        return _plotly().respond(request)

    return router


@once
def _plotly() -> CachedResponse:
    return CachedResponse(get_plotlyjs(), "text/javascript", max_age=86_400)


def citation_routes(board: Board) -> APIRouter:
    router = APIRouter(prefix="/ui", include_in_schema=False)
    served = board.home.benchmarks

    def cite(request: Request, benchmarks: str = "") -> str:
        names = list(dict.fromkeys(filter(None, benchmarks.split(",")))) or list(served)
        if unknown := [name for name in names if name not in served]:
            raise InputError(f"There is no benchmark {quoted(unknown[0])}. This board has {', '.join(served)}.")
        return bibtex(
            [served[name] for name in names],
            site=site_url(request, board.home.settings),
            dataset=board.home.settings.dataset,
            revision=board.dataset.snapshot.head.revision,
            today=datetime.now(UTC).date(),
        )

    @router.get("/citation")
    def section(request: Request) -> Response:
        return CachedResponse(render("citation.html", bibtex=cite(request), benchmarks=served), HTML).respond(request)

    @router.get("/citation.bib")
    def text(request: Request, benchmarks: str = "") -> Response:
        return CachedResponse(cite(request, benchmarks), "text/plain").respond(request)

    return router
