"""The address is the one state: whatever a visitor does, the page is what a fresh load of it shows."""

import os
import random

import pytest
from playwright.sync_api import expect

from evaluator.benchmarks.reported import ModelFacts, paper_models
from evaluator.core.names import model_id
from leaderboard.views.columns import number
from leaderboard.views.metrics import METRICS
from tests.support import pages, simulate
from tests.support.pages import names
from tests.support.processes import Site
from tests.support.walk import Walker, address_of, delayed_replies, state_of, wait_until_shown

ON_A_TABLE = ("page", "reload", "hurry", "search", "sort", "metric", "filter", "columns")
STEPS = (*ON_A_TABLE, "judge", "back", "view", "compare", "cut")


@pytest.fixture(scope="module")
def site(tmp_path_factory, seeds, small):
    """Three pages of simulated judges, beside the real ones that ship."""
    folder = tmp_path_factory.mktemp("address")
    seeds.plant(folder / "home", [small.folder])
    site = Site(folder / "home", "--benchmark", small.folder, HF_HUB_OFFLINE=1)
    ways = ("reward", "custom")
    judges = [simulate.judge(small, seed, name=f"judge-{seed}", realization=ways[seed % 2]) for seed in range(62)]
    try:
        site.wait(site.submit(simulate.score_file(folder / "scores.csv", small, *judges), "many"))
        yield site
    finally:
        site.kill()


def written_name(row):
    facts = paper_models().get(model_id(row["name"])) or paper_models().get(row["model_id"], ModelFacts())
    return (row["origin"] in ("imported", "reported") and facts.name) or row["name"]


def check_figures(page, site):
    """The table's rows, a judge's headline or a duel's lead, against the JSON route."""
    address = address_of(page)
    if not (holder := page.locator("[data-benchmark]")).count():
        return
    benchmark = holder.get_attribute("data-benchmark")
    metric = page.locator("select[name=metric]").first.input_value()
    group, _, key = metric.rpartition(".")

    def figure(row):
        return ((row.get(group) or {}) if group else row).get(key) or {}

    def shown(row):
        return number(figure(row).get("value"), METRICS[metric].form)

    by_id = {row["id"]: row for row in site.rows(benchmark)}
    if "judge" in address:
        expect(page.locator(".jb-judge h2")).to_contain_text(written_name(by_id[address["judge"]]))
        expect(page.locator(".jb-tiles")).to_contain_text(shown(by_id[address["judge"]]))
    elif page.locator("#jb-duel select").count():
        first, second = (by_id[page.locator(f"[name={side}]").input_value()] for side in ("first", "second"))
        if first is not second and figure(first) and figure(second):
            lead = figure(first)["value"] - figure(second)["value"]
            expect(page.locator("#jb-duel")).to_contain_text(number(lead, f"+{METRICS[metric].form}"))
    elif address.get("view", "table") == "table":
        rows = site.http.get(f"/v1/leaderboard/{benchmark}.json", params=address).json()["judges"]
        if len(rows) > 60:
            rows = rows[30 * (int(address.get("page", 1)) - 1) :][:30]
        assert names(page).all_text_contents() == list(map(written_name, rows))
        assert page.locator("[data-row] .jb-col-headline strong").all_text_contents() == [
            shown(row) or ("not reported" if row["origin"] == "reported" else "undefined") for row in rows
        ]


@pytest.mark.heavy
def test_after_each_random_step_the_page_is_a_fresh_load_of_its_address(page, site, browser, cleanup):
    chance = random.Random(int(os.environ.get("WALK_SEED", "0")))
    fresh = cleanup.enter_context(browser.new_context(viewport=page.viewport_size)).new_page()
    walker = Walker(page, chance)
    page.goto(f"{site.url}/?benchmark=small")
    wait_until_shown(page)
    enough = int(os.environ.get("WALK_STEPS", "26"))
    taken = []
    # Each kind once, in an order that is likely to give it a place, and then any.
    for step in [*STEPS, *chance.choices([*STEPS, "benchmark"], k=3 * enough)]:
        if len(taken) >= enough and set(taken) >= set(STEPS):
            break
        if not walker.take(step):
            continue
        taken.append(step)
        fresh.goto(page.url)
        assert state_of(page) == state_of(fresh), (step, page.url)
        check_figures(page, site)
    assert set(taken) >= set(STEPS)


def test_back_undoes_one_step_and_returns_to_ones_place(page, site):
    page.goto(f"{site.url}/?benchmark=small")
    page.get_by_label("Search judges").press_sequentially("judge")
    page.locator("#jb-metric").select_option("tau.mean")
    wait_until_shown(page)
    row = names(page).nth(28)
    name = row.inner_text()
    row.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    for go_back in (page.go_back, page.locator("[data-back]").click):
        row.click()
        expect(page.locator(".jb-judge h2")).to_be_focused()
        expect(page.locator(".jb-judge h2")).to_be_in_viewport()
        go_back()
        expect(page.locator("a:focus")).to_have_text(name)
        assert page.evaluate("scrollY") == pytest.approx(scrolled, abs=1)
    assert scrolled > 300

    pages.tab(page, "About")
    page.wait_for_url("**tab=about")
    page.reload()
    expect(page.get_by_role("tab", name="About")).to_have_attribute("aria-selected", "true")
    page.go_back()
    expect(page.locator("#jb-metric")).to_be_visible()
    expect(page.locator("#jb-metric")).to_have_value("tau.mean")
    page.go_back()
    expect(page.locator("#jb-metric")).to_have_value("tau.bradley_terry")
    expect(page.get_by_label("Search judges")).to_have_value("judge")
    page.go_back()
    expect(page.get_by_label("Search judges")).to_have_value("")

    page.locator("[data-jump=jb-plots]").first.click()
    expect(page.locator("#jb-plots")).to_be_focused()


def test_a_shared_link_to_a_judge_leads_back_to_its_row(page, site):
    row = site.rows()[25]
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site.url}/?judge={row['id']}&deep_link=x&__sign=private-space-token")
    expect(page.locator("[data-back]")).to_contain_text("← All judges on", use_inner_text=True)
    links = page.evaluate("[...document.links].map((link) => link.href)")
    assert "private-space-token" not in "".join([page.url, page.locator("body").inner_html(), *links])
    page.locator("[data-back]").click()
    expect(page.locator("a:focus")).to_have_text(row["name"])
    expect(page.locator("a:focus")).to_be_in_viewport()
    assert not [url for url in asked if "/ui/" in url and "private-space-token" in url]


def test_choosing_only_the_first_judge_keeps_the_verdict_on_the_two_menus(page, site):
    first, second, third = site.rows()[:3]
    page.goto(f"{site.url}/?benchmark=small&view=compare")
    page.locator("[name=first]").select_option(third["id"])
    wait_until_shown(page)
    expect(page.locator("[name=second]")).to_have_value(second["id"])
    named = set(page.locator("#jb-duel p bdi").all_text_contents())
    assert {label.split(" · ")[0] for label in named} == {second["name"], third["name"]} != {first["name"]}


def test_a_second_step_keeps_the_first_while_its_reply_is_on_the_way(page, site):
    page.goto(f"{site.url}/?benchmark=small")
    with delayed_replies(page):
        page.locator("#jb-metric").select_option("tau.mean")
        page.locator("#jb-sort-bias").click()
        page.locator("#jb-view-compare").click()
        page.locator("#jb-view-table").click()
    assert address_of(page) == {"benchmark": "small", "metric": "tau.mean", "sort": "bias"}
    with delayed_replies(page):
        pages.open_benchmark(page, "llmbar")
        page.keyboard.press("Escape")
        page.locator("#jb-metric").select_option("tau.median")  # which LLMBar does not have
        page.get_by_label("Search judges").fill("gpt")
    assert address_of(page) == {"benchmark": "llmbar", "q": "gpt"}
    expect(page.locator("#jb-metric")).to_have_value("accuracy")

    pages.show(page, "?benchmark=small&metric=tau.mean&sort=bias&q=nobody&size=4")
    page.get_by_role("link", name="Clear the search and filters").click()
    assert address_of(page) == {"benchmark": "small", "metric": "tau.mean", "sort": "bias"}

    pages.show(page, "?benchmark=summeval&view=compare")
    duel = page.locator("#jb-duel select")
    judges = [menu.input_value() for menu in duel.all()]
    page.locator("#jb-metric").select_option("agreement.spearman")
    wait_until_shown(page)
    assert [menu.input_value() for menu in duel.all()] == judges

    pages.show(page, "?benchmark=basse-es&view=compare")
    (member,) = page.locator("#jb-member-3").select_option(index=2)
    expect(page.locator("#jb-panel-outcome")).to_contain_text("Choose one more")
    assert [menu.input_value() for menu in page.locator("[name=members]").all()] == ["", "", member, "", ""]


def test_back_on_a_judges_page_leads_to_the_page_that_opened_it(page, site):
    page.goto(f"{site.url}/?view=overview&q=summeval")
    page.locator("#jb-card-summeval .jb-pick-name a").click()
    page.locator("#jb-metric").select_option("tau.mean")
    pages.tab(page, "About")
    page.wait_for_url("**tab=about")
    pages.tab(page, "Leaderboard")
    page.get_by_role("link", name="← Back", exact=True).click()
    expect(page.locator(".jb-cards")).to_be_visible()
    with delayed_replies(page):
        pages.open_benchmark(page, "llmbar")
        page.locator("#jb-card-summeval .jb-pick-name a").press("Enter")
    page.get_by_role("link", name="← Back", exact=True).click()
    expect(page.locator(".jb-cards")).to_be_visible()


def test_the_keyboard_keeps_its_place_and_leaves_no_menu_open(page, site):
    page.goto(f"{site.url}/?benchmark=small")
    for number_shown in (2, 3):
        page.locator("#jb-next").press("Enter")
        expect(page.locator(".jb-pager")).to_contain_text(f"Page {number_shown} of 3")
        expect(page.get_by_role("region", name="Leaderboard table")).to_be_focused()
    page.get_by_text("Download", exact=True).press("Enter")
    page.get_by_text("The table as shown").click()
    page.get_by_role("link", name="JSON", exact=True).press("Tab")
    expect(page.locator(".jb-menu[open]")).to_have_count(0)


def test_a_heat_map_keeps_its_colour_key_across_tabs(page, site):
    page.goto(f"{site.url}/?benchmark=summeval&view=compare")
    plot = page.locator("#jb-rank-alike .jb-plot")
    plot.scroll_into_view_if_needed()
    expect(plot).to_have_attribute("data-drawn", "")
    before = plot.locator(".cbfill").screenshot()
    pages.tab(page, "About")
    page.wait_for_url("**tab=about")
    pages.tab(page, "Leaderboard")
    assert plot.locator(".cbfill").screenshot() == before


def test_an_uploaded_plot_stays_until_it_is_removed(page, site, tmp_path):
    page.goto(f"{site.url}/?benchmark=small&view=compare")
    card, file = page.locator("#jb-cross-track"), tmp_path / "other.csv"
    for text, shown in (("model,score\njudge-1,high", "needs two columns"), ("model,score\njudge-1,82", "1 model")):
        file.write_text(text)
        card.locator("input").set_input_files(file)
        expect(card).to_contain_text(shown)
    page.locator("select[name=metric]").select_option("tau.mean")
    expect(card).to_contain_text("Score on your benchmark against tau by Mean")
    page.reload()
    card.get_by_role("link", name="Remove it").click()
    expect(card).not_to_contain_text("your benchmark")
    expect(card.locator("input")).to_be_focused()
    pages.show(page, "?benchmark=small&view=compare&upload=forgotten")
    expect(card).to_contain_text("no longer held")


def test_no_query_breaks_the_page(site):
    for query in ("page=2", "page=%00", "deep_link=..", "view=api", "%ff=%ff", "page=1&page=x"):
        assert {site.http.get(f"{path}?{query}").status_code for path in ("/", "/config")} == {200}, query
