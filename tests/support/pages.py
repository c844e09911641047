"""Steps that a visitor takes on the site, for Playwright."""

from playwright.sync_api import expect


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def names(page):
    return page.locator("#jb-table .jb-col-name bdi")


def settled(page):
    expect(page.locator("#jb-board:not([aria-busy]) .jb-bar").first).to_be_visible()


def upload(page, file, name):
    tab(page, "Submit")
    page.get_by_label("Judge name").fill(name)
    page.locator("input[type=file]").last.set_input_files(file)
    expect(page.locator(".file-preview")).to_contain_text(file.stem)


def press(page, button, reply):
    page.get_by_role("button", name=button).click()
    expect(page.locator(".jb-outcome:visible")).to_contain_text(reply)


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link, exact=True).click()
    return download.value.path()


def draw_every_plot(page):
    for plot in page.locator(".jb-plot").all():
        plot.scroll_into_view_if_needed()
        expect(plot).to_have_attribute("data-drawn", "")


def show(page, query):
    """Goes to another view as Back does, without loading Gradio again."""
    with page.expect_response(lambda response: "/ui/board" in response.url):
        page.evaluate("query => { history.pushState(null, '', query); dispatchEvent(new Event('popstate')) }", query)
    settled(page)
