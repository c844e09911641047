"""The Atom feed of what is new on the board."""

from fastapi import APIRouter, Request, Response

from leaderboard.routes.address import site_url
from leaderboard.routes.caching import Cache, CachedResponse
from leaderboard.routes.v1.leaderboards import gives
from leaderboard.views.news import ATOM, atom_feed, news_of
from leaderboard.views.page import Catalog
from submissions.board import Board
from submissions.state.errors import UnavailableError


def news_routes(board: Board, cache: Cache) -> APIRouter:
    router = APIRouter(tags=["news"])
    catalog = Catalog(board.home.benchmarks, board.leaderboard)

    @router.get("/news.atom", **gives(ATOM))
    async def news(request: Request) -> Response:
        """New judges, those measured again and those retired, newest first."""
        if board.home.settings.dataset and not board.dataset.snapshot.stored and not board.dataset.snapshot.loaded:
            raise UnavailableError("The board has not read its dataset yet.")
        site = site_url(request, board.home.settings)
        data = tuple(board.leaderboard(name).checksum for name in catalog.benchmarks)
        return await cache.respond(
            request, ("news", site, data), lambda: CachedResponse(atom_feed(news_of(catalog), site), ATOM)
        )

    return router
