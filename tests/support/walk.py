"""A visitor who takes random steps on the Leaderboard tab."""

from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

# All that a visitor could read or use. A plot counts as the figure that it was given.
STATE = """board => {
    const read = (node) => {
        if (!(node instanceof Element)) return node.nodeValue.trim() ? [node.nodeValue.trim()] : [];
        if (node.matches(".jb-plot")) return [node.source ?? node.querySelector("script").textContent];
        const named = ["id", "href", "aria-current", "aria-sort", "style"].map((name) => node.getAttribute(name));
        const held = node.matches("select, input") ? [node.value, node.checked] : [];
        return [JSON.stringify([node.tagName, ...named, ...held]), ...[...node.childNodes].flatMap(read)];
    };
    return read(board);
}"""
SEARCHES = ("", "judge", "1", "gpt", "no such judge")
LINKS = {
    "sort": "[id^=jb-sort-]",
    "page": "#jb-next, #jb-previous",
    "benchmark": "[id^=jb-benchmark-], #jb-overview-link",
    "view": "[id^=jb-view-]",
    "judge": "[data-row] a[data-nav], a[data-back]",
}
MENUS = {
    "metric": "select[name=metric]",
    "filter": ".jb-menu select",
    "compare": "select[name=first], select[name=second], select[name=members]",
}


def wait_until_shown(page):
    expect(page.locator("#jb-board:not([aria-busy], .jb-offline) > :not(.jb-loading)").first).to_be_attached()


def state_of(page):
    wait_until_shown(page)
    return page.locator("#jb-board").evaluate(STATE)


def address_of(page):
    return dict(parse_qsl(urlsplit(page.url).query))


class Walker:
    """Each step gives False if the view has no place for it."""

    def __init__(self, page, random):
        self.page, self.random = page, random

    def take(self, step):
        if step in LINKS:
            return self._follow(LINKS[step])
        if step in MENUS:
            return self._choose(MENUS[step])
        return getattr(self, f"_{step}")()

    def _any(self, selector):
        found = self.page.locator("#jb-board").locator(selector)
        return found.nth(self.random.randrange(count)) if (count := found.count()) else None

    def _follow(self, selector):
        if not (link := self._any(selector)):
            return False
        goes_back = link.get_attribute("data-back") is not None
        link.dispatch_event("click")
        if goes_back:  # through the browser's history, which changes the address a moment later
            self.page.wait_for_function("!new URLSearchParams(location.search).has('judge')")
        return True

    def _choose(self, selector):
        if menu := self._any(selector):
            menu.select_option(index=self.random.randrange(menu.locator("option").count()), force=True)
        return bool(menu)

    def _search(self):
        if box := self._any("[name=q]"):
            box.fill("")
            box.press_sequentially(self.random.choice(SEARCHES))
        return bool(box)

    def _columns(self):
        if box := self._any("[name=columns][type=checkbox]"):
            box.dispatch_event("click")
        return bool(box)

    def _back(self):
        if possible := self.page.evaluate("navigation.canGoBack"):
            self.page.evaluate("navigation.back().finished")
        return possible

    def _reload(self):
        self.page.reload()
        return True

    def _cut(self):
        """Takes a step with no network, which then comes back."""
        self.page.context.set_offline(True)
        before = self.page.url
        self.take("benchmark")
        if self.page.url != before:
            expect(self.page.locator("#jb-board.jb-offline")).to_be_visible()
            expect(self.page.locator("#jb-board [data-row]:visible")).to_have_count(0)
        self.page.context.set_offline(False)
        return True
