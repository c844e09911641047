"""The public routes for leaderboards, the overall table, judges and badges."""

import io
from collections.abc import Awaitable, Callable
from typing import Any

import pandas as pd
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from evaluator.analysis.overall import DEFAULT_TAU
from evaluator.core.errors import InputError
from evaluator.core.names import quoted, xml_safe
from evaluator.core.results import Estimate
from evaluator.ranking.benchmark import is_system_ranking
from evaluator.rows import ORIGINS, Context, Target, json_rows, row_model
from leaderboard.routes.caching import CSV, JSON, PARQUET, Cache, CachedResponse
from leaderboard.routes.pools import Pool, Pools
from leaderboard.routes.v1.schemas import REFUSALS
from leaderboard.views.columns import number
from leaderboard.views.index import Ranking, index_of
from leaderboard.views.layouts import layout_of
from leaderboard.views.metrics import METRICS, metric_in_words
from leaderboard.views.overall import OverallTable
from leaderboard.views.page import Catalog
from leaderboard.views.render import render
from leaderboard.views.table import BoardTable, spreadsheet_safe_csv
from leaderboard.views.use import Use
from leaderboard.views.view import Filters, View
from leaderboard.views.wording import BY_BOARD
from submissions.board import Board
from submissions.dataset.entries import Entry
from submissions.state.errors import RefusalError, UnavailableError

SVG, YAML = "image/svg+xml", "application/yaml"
METRIC = "The figure that ranks, such as tau.bradley_terry or agreement.pair_accuracy."
TABLE_FORMATS: dict[str, tuple[str, Callable[[BoardTable | OverallTable], bytes]]] = {
    "json": (JSON, lambda table: to_json(table.report())),
    "csv": (CSV, lambda table: spreadsheet_safe_csv(table.frame())),
    "parquet": (PARQUET, lambda table: table.frame().to_parquet(index=False)),
}
JudgeReport = row_model("JudgeReport", Target.JUDGE_JSON)
BoardRow = row_model("BoardRow", Target.BOARD_JSON)


class Raters(BaseModel):
    count: int = Field(description="The most labels that one response has.")
    alpha: float = Field(description="Krippendorff's alpha among the raters, on an interval scale.")


class BoardReport(BaseModel):
    benchmark: str
    signature: str
    metric: str = Field(description=METRIC)
    raters: Raters | None = None
    floor: float = Field(description="What counting characters gets on the chosen metric, or chance if that is more.")
    recommended: str | None = Field(description="The recommended row's id, whatever the filters and the metric.")
    judges: list[BoardRow]  # type: ignore[valid-type]


def find_judge(board: Board, judge_id: str) -> Entry:
    """The row that has this id or, failing that, had it before a rename."""
    snapshot = board.dataset.snapshot
    if entry := snapshot.entries.get(judge_id) or snapshot.renamed.get(judge_id):
        return entry
    unpublished = (
        entry for name in board.home.benchmarks for entry in board.leaderboard(name).entries if entry.id == judge_id
    )
    if entry := next(unpublished, None):
        return entry
    if board.home.settings.dataset and not snapshot.loaded:
        raise UnavailableError("The board has not read its dataset yet.")
    raise RefusalError(404, f"There is no judge {quoted(judge_id)}. It may have been withdrawn.")


def gives(media_type: str, model: type | None = None) -> dict[str, Any]:
    success: dict[str, Any] = {"model": model} if model else {"content": {media_type: {}}}
    return {"response_class": Response if not model else JSONResponse, "responses": {200: success, 304: {}} | REFUSALS}


def badge_of(entry: Entry, ranking: Ranking, opening: str) -> CachedResponse:
    rank, doubt = entry.standing(ranking.floor.metric).rank, ranking.doubt(entry)
    parts = (
        opening,
        f"rank {rank:,} of {ranking.ranked:,}" if rank else "no rank",
        doubt,
        (BY_BOARD if entry.by_board else ORIGINS[entry.origin])[0].lower(),
        entry.retired and "retired",
    )
    colour = "#8a4b00" if doubt else "#0b66a8" if rank and not entry.retired else "#5b6572"
    image = render("badge.svg", name=entry.judge.display_label, text=" · ".join(filter(None, parts)), colour=colour)
    return CachedResponse(xml_safe(image), SVG, max_age=300)


def table_routes(board: Board, cache: Cache) -> APIRouter:
    router = APIRouter(tags=["leaderboard"])
    # Described by hand and parsed only on a cache miss, so that a hit costs almost nothing.
    parameters = [
        {"name": "benchmark", "in": "path", "required": True, "schema": {"type": "string", "examples": ["arena-hard"]}}
    ]
    parameters += [
        {"name": name, "in": "query", "schema": schema}
        for name, schema in Filters.model_json_schema()["properties"].items()
    ]

    known = frozenset(Filters.model_fields)  # any other parameter would only defeat the cache

    def route(extension: str) -> Callable[[Request], Awaitable[Response]]:
        media_type, write = TABLE_FORMATS[extension]

        async def leaderboard(request: Request) -> Response:
            """The table as the site shows it. Without a query, every row and column."""
            leaderboard = board.leaderboard(request.path_params["benchmark"])
            query = tuple(pair for pair in request.query_params.multi_items() if pair[0] in known)

            def build() -> CachedResponse:
                table = BoardTable(board.home.benchmark(leaderboard.benchmark), leaderboard, View.parse(query))
                return CachedResponse(write(table), media_type)

            return await cache.respond(request, (leaderboard.benchmark, leaderboard.checksum, extension, query), build)

        return leaderboard

    for extension, (media_type, _) in TABLE_FORMATS.items():
        described: dict[str, Any] = gives(media_type, BoardReport if extension == "json" else None) | {
            "openapi_extra": {"parameters": parameters}
        }
        router.add_api_route(f"/leaderboard/{{benchmark}}.{extension}", route(extension), methods=["GET"], **described)
    return router


def judge_routes(board: Board, cache: Cache, pools: Pools) -> APIRouter:
    router = APIRouter(prefix="/judges", tags=["judges"])

    async def respond(
        request: Request, judge_id: str, build: Callable[[Entry], CachedResponse], pool: Pool | None = None
    ) -> Response:
        entry = find_judge(board, judge_id)
        version = board.dataset.snapshot.leaderboards.get(entry.benchmark)
        key = (request.scope["path"], entry.id, version and version.checksum)
        return await cache.respond(request, key, lambda: build(entry), pool)

    def packed(entry: Entry) -> bytes:
        if entry.reported:
            raise RefusalError(404, "This row holds a paper's figures only, and no scores yet.")
        return board.dataset.packed_scores(entry)

    @router.get("/{judge_id}", **gives(JSON, JudgeReport))
    async def judge(request: Request, judge_id: str) -> Response:
        """A judge's result, with its benchmark, prompt template and diagnostics."""

        def build(entry: Entry) -> CachedResponse:
            # A row's standings are in the order of its board's metrics, and it has one for the first if it is ranked.
            [row] = json_rows([entry], Context(next(iter(entry.standings), "")), Target.JUDGE_JSON)
            return CachedResponse(to_json(row), JSON)

        return await respond(request, judge_id, build)

    @router.get("/{judge_id}/judge.yaml", **gives(YAML))
    async def judge_file(request: Request, judge_id: str) -> Response:
        """The model, prompt and settings, for `judgeboard run --judge`.

        A paper's row gives our nearest prompt, which is not the one measured, and says so in its first line.
        A baseline, or an upload whose prompt is not known, has no file.
        """

        def build(entry: Entry) -> CachedResponse:
            use = Use(board.home.benchmark(entry.benchmark), entry)
            if use.text is None:
                raise RefusalError(404, f"This row has no judge file. {use.why_no_file}")
            return CachedResponse(use.text, YAML, download=use.file_name)

        return await respond(request, judge_id, build)

    @router.get("/{judge_id}/scores.parquet", **gives(PARQUET))
    async def scores_parquet(request: Request, judge_id: str) -> Response:
        """Every score that the judge gave. The file is itself a valid submission."""
        return await respond(
            request,
            judge_id,
            lambda entry: CachedResponse(packed(entry), PARQUET, download=f"{entry.id}.parquet"),
            pools.downloads,
        )

    @router.get("/{judge_id}/scores.csv", **gives(CSV))
    async def scores_csv(request: Request, judge_id: str) -> Response:
        """The same scores, for a spreadsheet."""

        def build(entry: Entry) -> CachedResponse:
            return CachedResponse(
                spreadsheet_safe_csv(pd.read_parquet(io.BytesIO(packed(entry)))), CSV, download=f"{entry.id}.csv"
            )

        return await respond(request, judge_id, build, pools.downloads)

    @router.get("/{judge_id}/systems.csv", **gives(CSV))
    async def systems(request: Request, judge_id: str) -> Response:
        """Each system's score under each aggregation. Kendall's tau-b with the benchmark's gold is the judge's tau."""

        def build(entry: Entry) -> CachedResponse:
            benchmark = board.home.benchmark(entry.benchmark)
            table = benchmark.system_table(entry) if is_system_ranking(benchmark) else None
            if table is None:
                raise RefusalError(404, "Only a judge that was measured on a system-ranking benchmark has these.")
            return CachedResponse(spreadsheet_safe_csv(table), CSV, download=f"{entry.id}-systems.csv")

        return await respond(request, judge_id, build)

    @router.get("/{judge_id}/badge.svg", **gives(SVG))
    async def badge(request: Request, judge_id: str) -> Response:
        """The judge's headline figure, rank and origin, for a model card."""

        def build(entry: Entry) -> CachedResponse:
            benchmark = board.home.benchmark(entry.benchmark)
            ranking = index_of(benchmark, board.leaderboard(benchmark.name)).ranking(benchmark.metrics[0])
            layout = layout_of(benchmark)
            figure = number(entry.value(benchmark.metrics[0]), layout.form) or "undefined"
            return badge_of(entry, ranking, f"{layout.headline.lower()} {figure}")

        return await respond(request, judge_id, build)

    return router


BENCHMARKS = {"type": "string", "description": "Names, joined by commas. Default: the suite."}
OVERALL_PARAMETERS = {"benchmarks": BENCHMARKS} | Filters.model_json_schema()["properties"]


class OverallFigures(BaseModel):
    """Only a judge that is ranked on every benchmark has a rank and figures."""

    score: Estimate | None = Field(description="The mean of the figure that ranks each benchmark, with chance at 0.")
    tau: Estimate | None
    pair_accuracy: Estimate | None
    accuracy: Estimate | None
    rows: dict[str, str] = Field(description="The id of its row on each benchmark where it is ranked.")


OverallJudge = row_model("OverallJudge", Target.OVERALL_JSON, OverallFigures)


class OverallReport(BaseModel):
    benchmarks: list[str]
    metric: str = Field(description="The figure that ranks: score, unless another was asked for.")
    judges: list[OverallJudge]  # type: ignore[valid-type]


def _described(media_type: str, model: type | None, *names: str) -> dict[str, Any]:
    parameters = [{"name": name, "in": "query", "schema": OVERALL_PARAMETERS[name]} for name in names]
    return gives(media_type, model) | {"openapi_extra": {"parameters": parameters}}


def overall_routes(board: Board, cache: Cache) -> APIRouter:
    router = APIRouter(tags=["overall"])
    catalog = Catalog(board.home.benchmarks, board.leaderboard)

    async def respond(request: Request, build: Callable[[OverallTable], CachedResponse]) -> Response:
        query = tuple(pair for pair in request.query_params.multi_items() if pair[0] in OVERALL_PARAMETERS)
        data = tuple(board.leaderboard(name).checksum for name in catalog.benchmarks)

        def table() -> OverallTable:
            view = View.parse(query)
            if "benchmarks" in dict(query) and not view.benchmarks:
                raise InputError("No benchmark is named. Name some, or leave out benchmarks= to get the suite.")
            return OverallTable(catalog, view)

        return await cache.respond(request, (request.scope["path"], data, query), lambda: build(table()))

    def route(extension: str) -> Callable[[Request], Awaitable[Response]]:
        media_type, write = TABLE_FORMATS[extension]

        async def overall(request: Request) -> Response:
            """Judges ranked by their mean over several benchmarks, and then those that have only some of them."""
            return await respond(request, lambda table: CachedResponse(write(table), media_type))

        return overall

    for extension, (media_type, _) in TABLE_FORMATS.items():
        described = _described(media_type, OverallReport if extension == "json" else None, *OVERALL_PARAMETERS)
        router.add_api_route(f"/overall.{extension}", route(extension), methods=["GET"], **described)

    @router.get("/overall/{judge_id}/badge.svg", **_described(SVG, None, "benchmarks", "metric"))
    async def overall_badge(request: Request, judge_id: str) -> Response:
        """A judge's mean, overall rank and origin, for a model card."""

        def build(table: OverallTable) -> CachedResponse:
            entry = table.find(judge_id)
            figure = number(entry.value(table.metric), METRICS[table.metric].form) or "undefined"
            result = f"{'tau' if table.metric == DEFAULT_TAU else metric_in_words(table.metric)} {figure}"
            if entry.reason:
                result = f"has {len(entry.rows)} of {len(table.overall.benchmarks)}"
            return badge_of(entry, table.ranking, f"{table.title} · {result}")

        return await respond(request, build)

    return router
