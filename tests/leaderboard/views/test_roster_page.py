"""The roster on the Queue tab, and the pages of the board's own submissions."""

import html
import re
import time

import pytest
import yaml
from starlette.testclient import TestClient

from leaderboard.routes.api import create_routes
from leaderboard.routes.ui.identity import Credentials
from submissions.state.roster import Skip
from submissions.worker.roster.listing import read_listing, store_listing
from tests.support.endpoint import KEY

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


@pytest.fixture
def site(open_board, router, tmp_path, monkeypatch):
    """The routes of a board with a roster. `operator` and `visitor` are the headers of signed-in users."""
    roster = {"base_url": router.url, "api_key_env": "ROUTER_KEY", "monthly_budget": 77, "benchmarks": ["small"]}
    (tmp_path / "roster.yaml").write_text(yaml.safe_dump(roster))
    monkeypatch.setenv("ROUTER_KEY", KEY)
    board, credentials = open_board(roster=tmp_path / "roster.yaml", operators=["olga"]).board, Credentials()
    site = TestClient(create_routes(board, credentials))
    site.board = board
    site.operator, site.visitor = ({"X-Sign-In": credentials.issue(user)} for user in ("olga", "vera"))
    return site


def test_everyone_sees_what_is_coming_and_only_operators_the_money_and_the_skips(site, router):
    home = site.board.home
    assert "has yet to read" in site.get("/ui/roster").text
    for number in range(996):
        router.add(f"acme/model-{number}x", price=(100, 100))
    router.add("acme/unpriced", lists_price=False)
    router.add("acme/dear", price=(10**5, 10**5))
    router.add("acme/broken")
    router.add("acme/newest")
    store_listing(home, read_listing(home.roster))
    home.queue.update_model("acme/broken", skip=Skip(reason="It said <img src=x>.", until=time.time() + 86_400))
    router.close()

    private = site.get("/ui/roster", headers=site.operator)
    assert private.headers["cache-control"] == "no-store"
    assert "of $77.00" in private.text
    for skipped in ("acme/unpriced", "acme/dear", "acme/broken", "It said &lt;img src=x&gt;.", "It is too dear"):
        assert skipped in private.text
    for headers in ({}, site.visitor):
        public = site.get("/ui/roster", headers=headers).text
        coming = re.findall(r"<bdi>(.*?)</bdi></th><td>(.*?)</td>", public)
        assert (len(coming), coming[0], coming[1][0]) == (997, ("acme/newest", "Next"), "acme/model-995x")
        assert coming[-1][1].endswith("-01 or later")
        assert not re.search(r"\$|unpriced|dear|broken|127\.0\.0\.1", public)


def test_a_board_without_a_roster_has_nothing_to_show(open_board):
    assert open_board().http.get("/ui/roster").text == ""


def test_operators_act_for_the_board_and_visitors_see_no_url_or_spending(site, router):
    router.add("acme/one")
    home = site.board.home

    def cancel(_):
        if len(router.charges) == 20:
            (running,) = home.queue.newest()
            site.post(f"/ui/submissions/{running.id}/cancel", headers=site.operator).raise_for_status()

    def buttons(headers):
        return re.findall(r'data-action="(\w+)"', site.get(page, headers=headers).text)

    router.on_call = cancel
    site.board.tick()
    (submission,) = home.queue.newest()
    page = f"/ui/submissions/{submission.id}"
    assert (submission.status, buttons(site.visitor)) == ("paused", [])
    assert buttons(site.operator) == ["retry", "edit", "withdraw", "remove"]
    for action in buttons(site.operator):
        form = site.get(f"{page}/{action}", headers=site.operator).raise_for_status().text
        assert not re.search(r'name="(key|budget|token_budget)"', form)
    assert "The roster's monthly budget" in html.unescape(site.get(page, headers=site.operator).text)
    site.post(f"{page}/retry", headers=site.operator).raise_for_status()
    site.board.tick()

    (row,) = site.get("/v1/leaderboard/small.json?origin=run").json()["judges"]
    for path in (page, "/ui/queue", "/ui/roster", "/v1/submissions", f"/v1/submissions/{submission.id}"):
        assert not re.search(rf"\$|127\.0\.0\.1|{KEY}|\"cost\"", site.get(path, headers=site.visitor).text)
    for path in (f"/ui/board?judge={row['id']}", f"/v1/judges/{row['id']}", f"/v1/judges/{row['id']}/judge.yaml"):
        assert not re.search(rf"{router.url}|{KEY}", site.get(path).text)
    assert "The board ran it from its roster." in site.get("/v1/news.atom").text
