"""The manual, as the site serves it."""

import re
from urllib.parse import urldefrag, urljoin

import pytest

from tests.support.processes import ROOT

pytestmark = pytest.mark.usefixtures("only_named_benchmarks")


def test_every_link_of_the_site_and_between_pages_leads_to_its_heading(open_board):
    http = open_board(seeded=False).http
    sources = [*(ROOT / "leaderboard/views/templates").glob("*.html"), ROOT / "leaderboard/tabs/page.py"]
    waiting = {f"/{link}" for file in sources for link in re.findall(r'href="(manual/[^"]*)"', file.read_text())}
    pages, seen = {}, set()
    while waiting:
        seen.add(link := waiting.pop())
        path, heading = urldefrag(link)
        if path not in pages:
            pages[path] = http.get(path)
            assert pages[path].is_success, link
            found = re.findall(r'(?:href|src)="([^"]*)"', pages[path].text) if path.endswith(".md") else []
            waiting |= {url for each in found if (url := urljoin(path, each)).startswith("/manual/")} - seen
        assert not heading or f'id="{heading}"' in pages[path].text, link
    assert {f"/manual/docs/{file.name}" for file in ROOT.glob("docs/*.*")} <= pages.keys()
    assert "sdk_version" not in pages["/manual/README.md"].text
    assert http.get("/manual").text == http.get("/manual/").text == pages["/manual/README.md"].text


@pytest.mark.parametrize("path", ["app.py", "docs/examples/ratings.csv", "docs/%2E%2E/pyproject.toml", "docs"])
def test_no_other_file_is_served(open_board, path):
    assert open_board(seeded=False).http.get(f"/manual/{path}").status_code == 404
