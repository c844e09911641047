"""Stands before every route: caps request bodies, and closes what the site does not use of Gradio's API."""

import json
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evaluator.core.settings import MEGABYTE, EvaluatorSettings

UPLOAD_PATHS = ("/v1/submissions", "/ui/review/file", "/ui/submit/file")
SMALL_BODY = 2 * MEGABYTE
FORM_OVERHEAD = 100_000
# What signing in needs. Above all, nothing that stores or serves a file.
GRADIO_ROUTES = {"queue", "heartbeat", "cancel", "reset", "info", "app_id", "user", "login_check", "run"}
# The page's query is for our script. Gradio would take `page` and `deep_link` in it for its own, and fail.
READ_A_QUERY = ("/v1/", "/ui/", "/gradio_api/", "/login/", "/logout")


class Guard:
    def __init__(self, app: ASGIApp, limits: EvaluatorSettings) -> None:
        self._app, self._limits = app, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path: str = scope["path"]
        if path.startswith("/gradio_api/") and path.split("/")[2] not in GRADIO_ROUTES:
            return await JSONResponse({"error": "There is no such route."}, 404)(scope, receive, send)
        if not path.startswith(READ_A_QUERY):
            scope = {**scope, "query_string": b""}
        if scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        allowance: float = SMALL_BODY
        refusal = f"The request is over {SMALL_BODY // MEGABYTE} MB. Send less."
        if path in UPLOAD_PATHS:
            allowance = self._limits.max_upload_mb * MEGABYTE + FORM_OVERHEAD
            refusal = str(self._limits.over_limit("max_upload_mb", "The file"))
        if int(dict(scope["headers"]).get(b"content-length", 0)) > allowance:
            return await JSONResponse({"error": refusal}, 413)(scope, receive, send)

        is_gradio_call = path.startswith("/gradio_api/")
        body = bytearray()

        async def checked() -> Message:
            nonlocal allowance
            message = await receive()
            allowance -= len(message.get("body", b""))
            if allowance < 0:
                raise HTTPException(413, refusal)
            if is_gradio_call:
                body.extend(message.get("body", b""))
                if not message.get("more_body"):
                    _refuse_links(body)
            return message

        return await self._app(scope, checked, send)


def _refuse_links(body: bytearray) -> None:
    """Gradio would download a URL that is given as a file's path, in any field of a call, even the sign-in button's."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if any(key == "path" and "://" in str(value) for key, value in pairs):
            raise HTTPException(422, "The board fetches no links.")

    with suppress(ValueError):  # Gradio refuses what is not JSON
        json.loads(body, object_pairs_hook=check, parse_int=str)
