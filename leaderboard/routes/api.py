"""Puts the routes together, and gives every refusal one shape."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from evaluator.core.errors import DownloadError, InputError, describe_invalid
from leaderboard.routes.benchmarks import benchmark_routes
from leaderboard.routes.browsing import browsing_routes
from leaderboard.routes.caching import Cache
from leaderboard.routes.entering import entering_routes
from leaderboard.routes.fragments import fragment_routes
from leaderboard.routes.identity import Credentials
from leaderboard.routes.managing import managing_routes
from leaderboard.routes.reading import judge_routes, table_routes
from leaderboard.routes.submitting import submission_routes
from submissions.board import Board
from submissions.state.errors import RefusalError, UnavailableError


def create_routes(board: Board, credentials: Credentials | None = None) -> FastAPI:
    credentials = credentials or Credentials()
    # The interactive docs pages would load their scripts from outside.
    plain: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    plain["exception_handlers"] = dict.fromkeys(
        (InputError, UnavailableError, RequestValidationError, HTTPException), _refuse
    )
    v1, cache = FastAPI(title="Judgeboard", version="1", summary="The leaderboard of LLM judges.", **plain), Cache()
    for routes in (table_routes, judge_routes, benchmark_routes):
        v1.include_router(routes(board, cache))
    v1.include_router(submission_routes(board))
    app = FastAPI(openapi_url=None, **plain)
    app.mount("/v1", v1)
    app.include_router(browsing_routes(board, cache))
    app.include_router(fragment_routes(board))
    app.include_router(entering_routes(board, credentials))
    app.include_router(managing_routes(board, credentials))
    app.add_api_route("/healthz", board.health)
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):  # FastAPI's own reply would repeat the input, key included
        return JSONResponse({"error": "\n".join(map(describe_invalid, error.errors()))}, 422)
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, UnavailableError):
        return JSONResponse({"error": f"{error} Try again in a few minutes."}, 503)
    if isinstance(error, DownloadError):
        return JSONResponse({"error": str(error)}, 503)
    return JSONResponse({"error": str(error)}, error.status if isinstance(error, RefusalError) else 400)
