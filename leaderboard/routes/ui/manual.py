"""The manual's pages and pictures."""

import mimetypes
from functools import cache

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from leaderboard.routes.caching import HTML, CachedResponse
from leaderboard.views import manual
from submissions.hub.manual import INDEX


@cache
def _response(path: str) -> CachedResponse:
    if path.endswith(".md"):
        return CachedResponse(manual.page(path), HTML)
    return CachedResponse(manual.files()[path].read_bytes(), mimetypes.guess_type(path)[0] or "text/plain")


def manual_routes() -> APIRouter:
    router = APIRouter(prefix="/manual", include_in_schema=False)

    @router.get("")
    def start() -> Response:
        return RedirectResponse(f"manual/{INDEX}")

    @router.get("/{path:path}")
    def file(request: Request, path: str) -> Response:
        if (path or INDEX) not in manual.files():
            raise HTTPException(404, "The manual has no such page. It starts at /manual.")
        return _response(path or INDEX).respond(request)

    return router
