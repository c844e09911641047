"""The Leaderboard tab: the HTML of the view that a URL names."""

import hashlib
from functools import partial
from typing import Any

from cachetools import FIFOCache
from fastapi import APIRouter, Request, Response, UploadFile
from fastapi.responses import HTMLResponse

from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import quoted
from evaluator.pairs.benchmark import PairsBenchmark
from evaluator.pairs.mistakes import wrong_pairs
from evaluator.sources.catalog import has_shipped_scores
from leaderboard.routes.address import site_url
from leaderboard.routes.caching import HTML, Cache, CachedResponse
from leaderboard.routes.pools import BusyError, Pools
from leaderboard.routes.v1.leaderboards import find_judge
from leaderboard.routes.v1.submissions import on_disk
from leaderboard.views.compare import ModelScoreFile, OwnPanel, cross_track_of, own_panel, read_upload
from leaderboard.views.overall import OverallJudgePage, OverallPage
from leaderboard.views.overview import Overview
from leaderboard.views.page import Catalog, Page
from leaderboard.views.render import render
from leaderboard.views.view import View
from leaderboard.views.wording import with_labels
from submissions.board import Board
from submissions.dataset.entries import Entry
from submissions.state.errors import UnavailableError

MAX_HELD = 20
NEVER_KEPT = {"Cache-Control": "no-store"}


class LeaderboardTab:
    def __init__(self, board: Board, cache: Cache, pools: Pools) -> None:
        self._board, self._home, self._cache, self._pools = board, board.home, cache, pools
        self._catalog = Catalog(board.home.benchmarks, board.leaderboard)
        self._uploads: FIFOCache[str, ModelScoreFile] = FIFOCache(MAX_HELD)

    async def view(self, request: Request) -> Response:
        """Renders a view. A page that reports an error is not cached, since the next try may succeed."""
        board, site = self._board, site_url(request, self._home.settings)
        shared = {"problems": board.notices(), "site": site, "sync_status": board.importer.status}
        try:
            # An operator who names benchmarks has chosen the first screen.
            bare = "table" if self._home.settings.benchmarks else "overview"
            return await self._respond(request, View.parse(request.query_params.multi_items(), bare=bare), shared)
        except DownloadError:
            raise
        except InputError as error:
            return HTMLResponse(render("error.html", message=" ".join(error.problems), **shared), headers=NEVER_KEPT)

    async def _respond(self, request: Request, view: View, shared: dict[str, Any]) -> Response:
        upload = self._uploads.get(view.upload)
        data = tuple(
            (self._board.leaderboard(name).checksum, benchmark.needs_download)
            for name, benchmark in self._home.benchmarks.items()
        )

        opened = find_judge(self._board, view.judge) if view.judge and view.view in ("table", "compare") else None
        quoted_row = opened if opened and self._can_quote_pairs(opened) else None

        def draw(outage: str | None = None) -> str:
            if view.view == "overview":
                return render("overview.html", overview=Overview(self._catalog, view), **shared)
            if view.view == "overall":
                overall = OverallPage(self._catalog, view)
                about = OverallJudgePage(overall, overall.table.find(view.judge)) if view.judge else None
                return render("overall.html", page=overall, about=about, **shared)
            page = self._page(view)
            cross = cross_track_of(page, upload) if page.view.view != "table" and not view.judge else None
            page.outage, panel = outage, outage or self._panel(page)
            if quoted_row and not outage and isinstance(page.benchmark, PairsBenchmark):
                page.wrong_pairs = {quoted_row.id: wrong_pairs(page.benchmark, self._board.dataset.scores(quoted_row))}
            found = {"entry": page.find(page.view.judge), "panel": panel, "cross": cross, "upload": upload}
            return render("board.html", page=page, **found, **shared)

        key = (view, data, upload is None, quoted_row is None, *shared.values())
        pool = self._pools.panels if view.members and not view.judge else self._pools.pages
        if quoted_row and not quoted_row.shipped:  # its scores may be on the Hub
            pool = self._pools.downloads
        try:
            return await self._cache.respond(request, key, lambda: CachedResponse(draw(), HTML), pool)
        except BusyError:
            raise
        except (DownloadError, UnavailableError) as error:
            return HTMLResponse(await self._pools.pages.run(partial(draw, str(error))), headers=NEVER_KEPT)

    def _can_quote_pairs(self, entry: Entry) -> bool:
        """Whether the row's wrong pairs are public, and can be worked out without a download from their source."""
        benchmark = self._home.benchmarks.get(entry.benchmark)
        if not isinstance(benchmark, PairsBenchmark) or entry.reported or not entry.coverage:
            return False
        if benchmark.withholds_labels or not benchmark.serves_texts or benchmark.needs_download:
            return False
        return not entry.shipped or entry.origin == "baseline" or has_shipped_scores(benchmark, entry.judge)

    def _page(self, view: View) -> Page:
        if view.judge:
            entry = find_judge(self._board, view.judge)
            view = view.model_copy(update={"judge": entry.id, "benchmark": entry.benchmark})
        if view.benchmark and view.benchmark not in self._home.benchmarks:
            titles = ", ".join(benchmark.manifest.title for benchmark in self._home.benchmarks.values())
            raise InputError(f"There is no benchmark {quoted(view.benchmark)}. This board has {titles}.")
        benchmark = self._home.benchmark(view.benchmark)
        # Every link names its benchmark, since one that named nothing would lead to the overview.
        return Page(self._catalog, benchmark, view.model_copy(update={"benchmark": benchmark.name}))

    def _panel(self, page: Page) -> OwnPanel:
        return own_panel(page, self._board.panels.combine)

    async def upload(self, file: UploadFile) -> dict[str, str]:
        """Holds a file of models' scores, and gives the key by which an address names it."""
        try:
            upload = await self._pools.uploads.run(partial(self._read, file))
        except InputError as error:
            raise InputError(*map(with_labels, error.problems)) from None
        key = hashlib.sha256(repr(upload).encode()).hexdigest()[:20]
        self._uploads[key] = upload
        return {"upload": key}

    def _read(self, file: UploadFile) -> ModelScoreFile:
        with on_disk(file) as path:
            return self._home.processes.read(partial(read_upload, path, self._home.settings))


def leaderboard_tab_routes(board: Board, cache: Cache, pools: Pools) -> APIRouter:
    router, tab = APIRouter(prefix="/ui", include_in_schema=False), LeaderboardTab(board, cache, pools)
    router.add_api_route("/board", tab.view)
    router.add_api_route("/cross-track", tab.upload, methods=["POST"])
    return router
