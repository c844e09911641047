"""What is new on the board, on the overview and in the Atom feed."""

import html
from datetime import UTC, datetime

import feedparser
import pytest
import time_machine

from evaluator.benchmarks.groups import SUITE
from evaluator.core.results import EarlierResult
from submissions.state.submission import BOARD
from tests.support.overall import add_rows, copied_rows

NUMERIC = {"realization": "numeric"}


@pytest.fixture
def api(open_board):
    api = open_board(benchmarks=[])
    api.board.load()
    return api


def feed_of(api):
    """The feed, after checking what RFC 4287 requires of it."""
    reply = api.http.get("/v1/news.atom")
    assert reply.headers["content-type"] == "application/atom+xml"
    found = feedparser.parse(reply.content, response_headers=dict(reply.headers))
    assert (found.version, found.bozo) == ("atom10", False)
    assert found.feed.author
    assert [link.rel for link in found.feed.links] == ["self", "alternate"]
    for each in (found.feed, *found.entries):
        assert all((each.id, each.title, each.link.startswith("http")))
        assert datetime.fromisoformat(each.updated).tzinfo
    assert len({entry.id for entry in found.entries}) == len(found.entries)
    return found


def events(api):
    return [(entry.published[:10], entry.title) for entry in feed_of(api).entries]


def section_of(api):
    return api.http.get("/ui/board?view=overview").text.partition('id="jb-news"')[2].partition("</section>")[0]


def test_shipped_and_imported_rows_are_no_news(api):
    imported = copied_rows(api.board, ["summeval"], "from a paper", NUMERIC, submission="s1", date="2027-01-01")
    add_rows(api.board, imported[0].model_copy(update={"origin": "imported"}))
    assert events(api) == []
    assert "Nothing yet." in section_of(api)


def test_a_judges_suite_is_one_entry_for_each_event_and_each_link_opens(api):
    def history(row, day, signature):
        earlier = EarlierResult(date="2027-01-01", replaced=day, figures={}, ranked=True, signature=signature)
        return row.model_copy(update={"history": (earlier,), "since": day})

    own = copied_rows(api.board, SUITE, "acme/a", NUMERIC, submitter=BOARD, submission="s1", date="2027-02-01")
    own = [history(row, "2027-02-01", row.signature).model_copy(update={"retired": "2027-03-01"}) for row in own]
    apart = [
        copied_rows(api.board, [name], "b", NUMERIC, submitter="ann", submission=name, date=f"2027-01-0{5 + at}")[0]
        for at, name in enumerate(SUITE[:3])
    ]
    (recomputed,) = copied_rows(api.board, ["llmbar"], "c", {}, submission="s3", date="2027-01-01")
    several = [copied_rows(api.board, ["llmbar"], name, {}, submission="s4", date="2027-01-09")[0] for name in "defg"]
    add_rows(api.board, *own, *apart, history(recomputed, "2027-02-20", "an earlier method"), *several)
    found = events(api)
    assert found[:4] == [
        ("2027-03-01", "Retired: acme/a · numeric"),
        ("2027-02-01", "Measured again: acme/a · numeric"),
        ("2027-01-09", "New: d, e and 2 more"),
        ("2027-01-05", "New: b · numeric"),
    ]
    assert sorted(found[4:]) == [("2027-01-01", "New: acme/a · numeric"), ("2027-01-01", "New: c")]
    section = html.unescape(section_of(api))
    for entry in feed_of(api).entries:
        query = entry.link.removeprefix("http://testserver/")
        assert f'href="{query}"' in section
        assert entry.summary in section
        page = api.http.get(f"/ui/board{query}").text
        assert 'id="jb-table"' in page or 'class="jb-judge"' in page


def test_a_hostile_name_stays_text(api):
    name = '<script>alert("]]>&")</script>\uffff\x0b'
    add_rows(api.board, *copied_rows(api.board, ["llmbar"], name, {}, submission="s1", date="2027-01-01"))
    (entry,) = feed_of(api).entries
    assert entry.title_detail.type == "text/plain"
    assert entry.title.startswith('New: <script>alert("]]>&")</script>\N{REPLACEMENT CHARACTER}')
    assert "<script" not in section_of(api)


@pytest.mark.usefixtures("only_named_benchmarks")
def test_an_entry_keeps_its_id_and_time_until_its_judge_is_withdrawn(open_board, file_of):
    api = open_board()
    with time_machine.travel(datetime(2027, 1, 1, 9, tzinfo=UTC)) as clock:
        receipt = api.submit(file_of(1), "mine")
        clock.move_to(datetime(2027, 1, 3, 9, tzinfo=UTC))
        api.board.tick()
        (first,) = feed_of(api).entries
        assert first.published.startswith("2027-01-03T09:0")
        assert first.summary.endswith("The scores are self-reported.")
        unchanged = {"If-None-Match": api.http.get("/v1/news.atom").headers["etag"]}
        assert api.http.get("/v1/news.atom", headers=unchanged).status_code == 304

        clock.move_to(datetime(2027, 1, 5, tzinfo=UTC))
        api.act(receipt, "edit", name="renamed").raise_for_status()
        api.board.tick()
        (renamed,) = feed_of(api).entries
        assert (renamed.id, renamed.published, renamed.title) == (first.id, first.published, "New: renamed")
        assert api.http.get("/v1/news.atom", headers=unchanged).status_code == 200

        api.submit(file_of(2), "renamed", {"X-Receipt-Token": receipt["token"]}, replaces=receipt["id"])
        api.board.tick()
        assert events(api) == [("2027-01-05", "Measured again: renamed"), ("2027-01-03", "New: renamed")]
        api.act(receipt, "withdraw").raise_for_status()
        api.board.tick()
        assert events(api) == []


@pytest.mark.usefixtures("only_named_benchmarks")
def test_links_follow_the_public_url_or_the_space(open_board, monkeypatch):
    behind_proxy = open_board(public_url="https://judges.example.com/")
    assert feed_of(behind_proxy).feed.links[0].href == "https://judges.example.com/v1/news.atom"
    api = open_board()
    for name, value in {"SYSTEM": "spaces", "SPACE_ID": "a/b", "SPACE_HOST": "a-b.hf.space, b.example"}.items():
        monkeypatch.setenv(name, value)
    assert feed_of(api).feed.link == "https://a-b.hf.space/?view=overview"
