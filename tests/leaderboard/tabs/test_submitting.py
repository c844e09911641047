"""A submitter's journeys in Chromium: at desktop and phone width, with and without sign-in."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support import simulate
from tests.support.endpoint import error, stated_quality
from tests.support.pages import (
    click,
    describe_endpoint,
    field,
    fill,
    fits,
    reaches,
    receipt_on,
    refused,
    review,
    session_of,
    submit,
    tab,
    unfold,
    unlock,
    upload,
)
from tests.support.processes import wait_for

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")

OTHER_WAYS = [(390, None), (1360, "ada"), (390, "ada")]
WAYS = [(1360, None), *(pytest.param(way, marks=pytest.mark.slow) for way in OTHER_WAYS)]


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}px-{way[1] or 'anonymous'}")
def visitor(request):
    """A page, how to open its board, and who is signed in."""
    width, user = request.param
    page = request.getfixturevalue("space_page" if user else "page")
    page.set_viewport_size({"width": width, "height": 800})
    if user:
        page.context.add_cookies([{"name": "session", "value": session_of(user), "url": "http://127.0.0.1"}])
    return page, request.getfixturevalue("open_space" if user else "open_site"), user


def lose_the_reply(page):
    """The board gets the next submission, and the page hears nothing."""
    page.evaluate("""() => {
        const real = window.fetch;
        window.fetch = async (route, options) => {
            const response = await real(route, options);
            if (!String(route).startsWith("ui/submit/")) return response;
            window.fetch = real;
            throw new TypeError("lost");
        };
    }""")


def test_a_file_keeps_its_receipt_its_details_and_its_row(visitor, file_of, tmp_path):
    page, open_site, user = visitor
    site, addresses = open_site(), []
    page.context.on("request", lambda request: addresses.append(request.url))
    scores = pd.read_csv(file_of(1))
    scores.assign(score=-scores["score"]).to_csv(reversed_file := tmp_path / "reversed.csv", index=False)
    page.goto(site.url)
    upload(page, reversed_file, "Length")
    fits(page)
    refused(page, "Review", "name of a baseline")
    unfold(page, "About the model")
    fill(page, {"Judge name": "First", "Size": "large", "Link": "example.org/first", "Licence": "MIT"})
    refused(page, "Review", "Size: write a number")
    fill(page, {"Size": "8B"})
    review(page, "say so with “Lower is better”", "https://example.org/first")
    fits(page)
    click(page, "Back to the form")
    field(page, "Lower is better").check()
    expect(review(page, "Will be ranked")).not_to_contain_text("negative")
    assert site.http.get("/v1/submissions").json() == []
    lose_the_reply(page)
    refused(page, "Submit", "No reply came")
    page.locator("[data-send]").dblclick()
    reaches(page, "published")
    first = receipt_on(page)
    expect(page.locator(".jb-receipt")).to_be_in_viewport()
    fits(page)
    assert len(site.http.get("/v1/submissions").json()) == 1
    with page.expect_download() as download:
        click(page, "Save")
    assert first["token"] in download.value.path().read_text()

    # The form is empty again, and the next judge leaves the first alone, even if its page is reloaded too soon.
    tab(page, "Submit")
    expect(field(page, "Size")).to_have_value("")
    scores.head(40).to_csv(partial := tmp_path / "partial.csv", index=False)
    upload(page, partial, "Second")
    fits(page)
    review(page, "without a rank")
    lose_the_reply(page)
    refused(page, "Submit", "No reply came")
    page.reload()
    reaches(page, "published")
    expect(page.locator(".jb-receipt")).to_be_in_viewport()
    assert site.names() == ["First", "Second"]

    page.goto("about:blank")
    site.stop()
    site = open_site(seeded=False, port=site.url.rpartition(":")[2])
    page.goto(site.url)
    tab(page, "Queue")
    expect(page.locator("#jb-mine tbody th a")).to_have_text(["Second", "First"])
    fits(page)
    page.locator("#jb-mine").get_by_role("link", name="First").click()
    click(page, "Replace the scores")
    expect(field(page, "Size")).to_have_value("8")
    other = simulate.small_benchmark(tmp_path / "other", names=list("stuvwxyz"))
    field(page, "Score file").set_input_files(file_of(2, other))
    refused(page, "Review", re.compile("system"))
    field(page, "Score file").set_input_files(file_of(2))
    review(page, "this replaces First")
    fits(page)
    assert submit(page) == first
    click(page, "Edit the details")
    fill(page, {"Judge name": "Renamed", "Licence": ""})
    click(page, "Save the details")
    expect(page.locator("#jb-submission").get_by_role("link", name="Renamed")).to_be_visible()
    (row,) = site.rows(q="Renamed")
    assert (row["size"], row["link"], row["licence"]) == (8, "https://example.org/first", None)

    page.evaluate("localStorage.clear()")
    page.reload()
    if not user:  # an account needs no token
        field(page, "Receipt token").fill("not the token")
        refused(page, "Use this token", "not this submission's token")
        expect(page.get_by_role("button", name="Withdraw")).to_have_count(0)
        unlock(page, site, first)
    click(page, "Withdraw")
    expect(page.locator("#jb-action")).to_contain_text("The row Renamed leaves")
    assert site.status(first)["status"] == "published"
    click(page, "Yes, withdraw it")
    wait_for(lambda: site.names() == ["Second"])
    assert first["token"] not in " ".join(addresses) + site.log


def test_a_run_goes_from_a_preview_to_a_rank_and_pays_for_no_call_twice(visitor, endpoint, small, tmp_path):
    page, open_site, _ = visitor

    def script(seen):
        return stated_quality(seen) if seen.headers.get("Authorization") == "Bearer sk-right" else error(401)

    server, moved = endpoint(script), endpoint(script)
    twin = simulate.small_benchmark(tmp_path / "twin")
    hosts, benchmarks = f"{server.host},{moved.host}", f"{small.folder},{twin.folder}"
    site = open_site(benchmark=None, JUDGEBOARD_ALLOW_HOSTS=hosts, JUDGEBOARD_BENCHMARKS=benchmarks)
    page.goto(f"{site.url}/?__theme=dark")
    describe_endpoint(page, server, "scripted")
    refused(page, "Review", "Tick at least one benchmark")
    assert not server.calls
    for name in ("small", "twin"):
        page.locator(f"[name=benchmarks][value={name}]").check()
    refused(page, "Review", "refused the key")
    fill(page, {"API key": "sk-right", "Output price": "$2"})
    fits(page)
    review(page, "unknown, not zero", "Give both “Input price” and “Output price”")
    click(page, "Back to the form")
    fill(page, {"Input price": "$1.00"})
    review(page, re.compile(r"In all\s*172\s*20 reused.*\$0\.86", re.S))
    fits(page)
    click(page, "Back to the form")
    fill(page, {"Preview size": "2"})
    review(page, "a preview")
    receipt = submit(page)
    paid = site.status(receipt)["spent"]["calls"]
    assert paid == server.count - 1, "all but the call that had no key"
    expect(page.locator("#jb-submission")).to_contain_text(f"{paid} calls")
    fits(page)

    click(page, "Continue to the full run")
    fill(page, {"Base URL": moved.url, "API key": "sk-right", "Token budget": "500,000"})
    unfold(page, "Prompt and calls")
    fill(page, {"Calls at once": "1"})
    field(page, "Keep the paid calls if only the URL changes").uncheck()
    review(page, f"cannot reuse {paid} paid calls")
    unused_calls = moved.count
    click(page, "Back to the form")
    field(page, "Keep the paid calls if only the URL changes").check()
    review(page, f"reuses {paid} calls", "will pause at its budget")
    fits(page)
    submit(page, "paused")
    expect(page.locator("#jb-submission")).to_contain_text("An earlier version is still on the board")
    click(page, "Withdraw")
    expect(page.locator("#jb-action")).to_contain_text(re.compile(r"\d+ paid calls \(\$0\.\d+\) will be deleted"))
    fits(page)
    click(page, "Resume")
    expect(page.locator("#jb-action")).to_contain_text("already paid for")
    fill(page, {"Token budget": ""})
    refused(page, "Resume the run", "Give it again")
    fill(page, {"API key": "sk-right"})
    click(page, "Resume the run")
    reaches(page, "published")
    assert moved.count - unused_calls == 192 - paid
    page.locator("#jb-submission").get_by_role("link", name="scripted").first.click()
    expect(page.locator(".jb-judge")).to_contain_text("Run here")
