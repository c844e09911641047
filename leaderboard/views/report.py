"""The board's pages as one HTML file that opens offline."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from plotly.offline import get_plotlyjs

from evaluator.analysis.breakdown import Breakdown
from evaluator.analysis.cross_track import ModelScore
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.results import Result
from evaluator.pairs.mistakes import WrongPairs
from evaluator.report import Against, Reasons, changes_by_judge
from evaluator.selection.result import Selection
from leaderboard.views.compare import ModelScoreFile, cross_track_of
from leaderboard.views.page import Catalog, Page
from leaderboard.views.render import MODULES, STATIC, render
from leaderboard.views.selection import SelectionView
from leaderboard.views.view import View
from submissions.dataset.entries import Entry
from submissions.dataset.layout import rank


def html_report(
    benchmark: Benchmark,
    results: Sequence[Result],
    instance: Sequence[ModelScore] | None = None,
    *,
    reasons: Reasons | None = None,
    wrong_pairs: Mapping[str, WrongPairs] | None = None,
    against: Against | None = None,
    breakdowns: Sequence[Breakdown] = (),
) -> str:
    leaderboard = rank(benchmark, [Entry.of(result, benchmark.name, "uploaded", id=result.id) for result in results])
    page = Page(Catalog({benchmark.name: benchmark}, lambda _: leaderboard), benchmark, View(), offline=True)
    page.table.columns = [column for column in page.table.columns if column.key != "origin"]
    page.reasons, page.wrong_pairs = reasons or {}, wrong_pairs or {}
    upload = None if instance is None else ModelScoreFile(instance)
    return offline_page(
        "report.html",
        page=page,
        upload=upload,
        breakdowns=breakdowns,
        cross=cross_track_of(page, upload),
        changes_by_judge=changes_by_judge(benchmark, against.changes) if against else {},
        revisions=against.revisions if against else [],
    )


def selection_report(selection: Selection) -> str:
    return offline_page("selection.html", view=SelectionView(selection))


def offline_page(template: str, **values: object) -> str:
    """A template that extends offline.html, with the styles and scripts inside it."""
    css = "".join((STATIC / name).read_text(encoding="utf-8") for name in ("board.css", "table.css"))
    urls = {name: f"data:text/javascript;base64,{b64encode(source).decode()}" for name, source in MODULES.items()}
    return render(template, css=css, plotly=get_plotlyjs(), modules=urls, **values)
