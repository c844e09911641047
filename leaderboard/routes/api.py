"""Puts the routes together, and gives every refusal one shape."""

import sqlite3
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from evaluator.core.errors import InputError, describe_invalid
from leaderboard.routes.caching import Cache
from leaderboard.routes.errors import outage_of
from leaderboard.routes.pools import Pools
from leaderboard.routes.ui.fragments import citation_routes, fragment_routes
from leaderboard.routes.ui.identity import Credentials
from leaderboard.routes.ui.leaderboard import leaderboard_tab_routes
from leaderboard.routes.ui.manual import manual_routes
from leaderboard.routes.ui.roster import roster_routes
from leaderboard.routes.ui.submission import submission_page_routes
from leaderboard.routes.ui.submit import submit_tab_routes
from leaderboard.routes.v1.benchmarks import benchmark_routes
from leaderboard.routes.v1.leaderboards import judge_routes, overall_routes, table_routes
from leaderboard.routes.v1.news import news_routes
from leaderboard.routes.v1.schemas import wording_for
from leaderboard.routes.v1.submissions import submission_routes
from submissions.board import Board
from submissions.state.errors import RETRY_AFTER_SECONDS, RefusalError, UnavailableError

# Pydantic keeps its own names for the bounds of a field that has a validator, such as one that reads "8B".
BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class _DescribedApi(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description: dict[str, Any] = _with_standard_bounds(super().openapi())
        return description


def _with_standard_bounds(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_standard_bounds(each) for each in node]
    if isinstance(node, dict):
        return {BOUNDS.get(key, key): _with_standard_bounds(value) for key, value in node.items()}
    return node


def create_routes(board: Board, credentials: Credentials | None = None) -> FastAPI:
    credentials = credentials or Credentials()
    # The interactive docs pages would load their scripts from outside.
    plain: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    plain["exception_handlers"] = dict.fromkeys(
        (InputError, UnavailableError, RequestValidationError, HTTPException, OSError, sqlite3.Error), _refuse
    )
    pools = Pools()
    cache = Cache(pools.pages)
    v1 = _DescribedApi(title="Judgeboard", version="1", summary="The leaderboard of LLM judges.", **plain)
    v1.include_router(table_routes(board, cache))
    v1.include_router(overall_routes(board, cache))
    v1.include_router(judge_routes(board, cache, pools))
    v1.include_router(news_routes(board, cache))
    v1.include_router(benchmark_routes(board, cache, pools))
    v1.include_router(submission_routes(board, pools))
    app = FastAPI(openapi_url=None, **plain)
    app.mount("/v1", v1)
    app.include_router(leaderboard_tab_routes(board, cache, pools))
    app.include_router(fragment_routes(board))
    app.include_router(citation_routes(board))
    app.include_router(manual_routes())
    app.include_router(submit_tab_routes(board, credentials, pools))
    app.include_router(submission_page_routes(board, credentials, pools))
    app.include_router(roster_routes(board, credentials, pools))
    app.add_api_route("/healthz", board.health)
    return app


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    worded = wording_for(request)
    if outage := outage_of(error):
        return JSONResponse({"error": outage.message}, 503, outage.headers)
    if isinstance(error, RequestValidationError):  # FastAPI's own reply would repeat the input, key included
        return JSONResponse({"error": worded("\n".join(map(describe_invalid, error.errors())))}, 422)
    if isinstance(error, HTTPException):
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if error.status_code == 503 else {}
        return JSONResponse({"error": error.detail}, error.status_code, headers | dict(error.headers or {}))
    if not isinstance(error, InputError):
        raise error  # a fault of ours, which is logged and answered with a 500
    status = error.status if isinstance(error, RefusalError) else 400
    return JSONResponse({"error": worded("\n".join(error.problems))}, status)
