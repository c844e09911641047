"""The board's own rows, and those whose model is retired."""

import html
import re

import pandas as pd
import pytest

from evaluator.core.scores import Usage
from evaluator.judges.judge_file import JudgeFile
from submissions.state.submission import BOARD
from tests.submissions.helpers import differences
from tests.support.overall import add_rows, copied_rows

DAY = "2027-02-03"
TWO = ("summeval", "basse-es")


def page_of(api, query):
    return " ".join(html.unescape(api.http.get(f"/ui/board?{query}").text).split())


def change(api, receipt, **changes):
    queue = api.board.home.queue
    queue.save(queue.get(receipt["id"]).model_copy(update=changes))
    api.board.tick()


@pytest.mark.usefixtures("only_named_benchmarks")
def test_a_retirement_reaches_the_dataset_and_can_be_undone_without_changing_a_figure(open_board, file_of):
    api = open_board()
    receipt = api.submit(file_of(1), "acme/one")
    change(api, receipt, owner=BOARD, origin="run", token_hash="")
    (before,) = api.rows(origin="run")
    assert (before["submitter"], before["by_board"], before["retired"]) == (None, True, None)

    change(api, receipt, retired=DAY)
    again = open_board()
    again.board.load()
    assert again.rows(origin="run") == [before | {"retired": DAY}]
    assert "Every judge that is ranked here is retired." in page_of(again, "view=overview")
    assert again.http.get(f"/v1/judges/{before['id']}").json()["history"] == []
    table = pd.read_parquet(api.board.home.path / "dataset/leaderboard/small.parquet").query("by_board")
    assert (table["retired"].tolist(), table["submitter"].isna().all()) == ([DAY], True)
    status = api.http.get(f"/v1/submissions/{receipt['id']}").json()
    assert (status["submitter"], status["by_board"], status["retired"]) == (None, True, DAY)
    for path in ("/ui/queue", f"/ui/submissions/{receipt['id']}"):
        assert re.search(r">By the board<.*>Retired<|>Retired<.*>By the board<", api.http.get(path).text, re.S)
    assert differences(api.board) == []

    change(api, receipt, retired=None)
    assert api.rows(origin="run") == [before]


def test_a_retired_leader_is_marked_everywhere_and_never_advised(open_board):
    api = open_board(benchmarks=[])
    api.board.load()
    recommended = api.http.get("/v1/leaderboard/summeval.json").json()["recommended"]
    facts = {"size": 1, "open_weights": True, "usage": Usage(cost=0.01, calls=1)}
    judge = JudgeFile.default("acme/gone", "numeric", None).judge().model_dump(exclude={"name"}) | facts
    facts = {"submitter": BOARD, "submission": "s1", "date": "2027-01-01", "retired": DAY}
    rows = copied_rows(api.board, TWO, "acme/gone", judge, **facts)
    # So far ahead that every other judge is clearly behind it.
    rows = [
        row.model_copy(
            update={
                "figures": {
                    path: each and each.model_copy(update={"value": 1.0}) for path, each in row.figures.items()
                },
                "resamples": {path: each * 0 + 1 for path, each in row.resamples.items()},
            }
        )
        for row in rows
    ]
    add_rows(api.board, *rows)
    report = api.http.get("/v1/leaderboard/summeval.json").json()
    assert (report["judges"][0]["name"], report["judges"][0]["rank"]) == ("acme/gone", 1)
    assert report["recommended"] == recommended
    overall = api.http.get("/v1/overall.json", params={"benchmarks": ",".join(TWO)}).json()["judges"][0]
    assert (overall["name"], overall["rank"], overall["retired"], overall["by_board"]) == ("acme/gone", 1, DAY, True)

    table = page_of(api, "benchmark=summeval")
    banner = table.partition('id="jb-recommendation"')[2].partition("</section>")[0]
    assert banner.count("acme/gone") == 1
    assert "acme/gone</bdi></a> ranks first, but is retired." in banner
    assert "acme/gone" not in page_of(api, "view=overview").partition("jb-task-tiles")[2].partition("</nav>")[0]
    on_two = f"view=overall&benchmarks={','.join(TWO)}"
    for page in (table, page_of(api, on_two)):
        row = re.search(r"<tr data-row>((?!</tr>).)*acme/gone.*?</tr>", page)[0]
        assert ">Retired<" in row
        assert ">By the board<" in row
        assert re.search(r"The best that is not retired is <a[^>]*><bdi>(?!acme)", page)
        assert not re.search(r"known is <a[^>]*><bdi>acme/gone", page)
    for page in (page_of(api, f"judge={rows[0].id}"), page_of(api, f"{on_two}&judge={overall['id']}")):
        assert all(f"Retired on {DAY}" in part for part in page.split('id="jb-use"'))
        assert "<dt>Submitter</dt>" not in page
    assert "acme/gone · numeric, retired</option>" in page_of(api, "benchmark=summeval&view=compare")
    assert "by the board · retired" in api.http.get(f"/v1/judges/{rows[0].id}/badge.svg").text
    assert api.http.get(f"/v1/judges/{rows[0].id}/judge.yaml").text.startswith(f"# Retired on {DAY}")
    assert DAY in api.http.get("/v1/leaderboard/summeval.csv?columns=name").text
