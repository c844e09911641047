"""How the table fits a phone and a laptop."""

from playwright.sync_api import expect

from tests.support.pages import fits, settled, show

# The cells of the first row that lie partly in the frame and partly outside it, or hold more than fits.
CUT_CELLS = """() => {
  const edge = document.querySelector("#jb-table").parentElement.getBoundingClientRect().right;
  return [...document.querySelector("#jb-table [data-row]").children].filter((cell) => {
    const { left, right } = cell.getBoundingClientRect();
    return (left < edge - 3 && right > edge + 1) || cell.scrollWidth > cell.clientWidth + 1;
  }).map((cell) => cell.className);
}"""


def test_a_phone_shows_whole_figures_and_the_sorted_column_and_a_laptop_every_column(open_site, page):
    site = open_site(HF_HUB_OFFLINE="1")
    assert '<link rel="alternate" type="application/atom+xml"' in site.http.get("/").text.partition("</head>")[0]
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(f"{site.url}/?benchmark=summeval&sort=bias")
    settled(page)
    for width, sort in ((390, "bias"), (320, "realization"), (320, "headline")):
        page.set_viewport_size({"width": width, "height": 900})
        show(page, f"?benchmark=summeval&sort={sort}")
        page.locator("#jb-table-top").evaluate("top => top.scrollIntoView()")
        expect(page.locator(f"#jb-table th.jb-col-{sort}[aria-sort]")).to_be_in_viewport(ratio=0.98)
        assert page.evaluate(CUT_CELLS) == []
        fits(page)
    page.get_by_role("button", name="Explain Rank range").press("Enter")
    expect(page.locator("#jb-help-range")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    targets = page.locator("#jb-board :is(.jb-pills a, .jb-button, thead a, thead button):visible")
    assert min(targets.evaluate_all("all => all.map(each => each.offsetHeight)")) >= 44
    expect(page.locator("#jb-table td.jb-col-headline small").first).to_have_css("font-size", "12px")
    page.set_viewport_size({"width": 1300, "height": 900})
    assert page.locator(".jb-scroll:has(#jb-table)").evaluate("frame => frame.scrollWidth - frame.clientWidth") == 0
