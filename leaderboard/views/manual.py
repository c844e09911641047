"""The manual as pages of the site, so that it is there on any board, also without a network."""

import importlib.metadata
import posixpath
import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markupsafe import Markup

from leaderboard.views.render import STATIC, templates
from submissions.hub.manual import INDEX, manual_files

CHECKOUT = Path(__file__).parents[2]
INSTALLED = f"share/judgeboard/{INDEX}"  # where pyproject.toml has an installer put it
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


@cache
def files() -> dict[str, Path]:
    if (CHECKOUT / "app.py").is_file() and (CHECKOUT / "docs").is_dir():
        return manual_files(CHECKOUT)
    installed = (file for each in importlib.metadata.distributions(name="judgeboard") for file in each.files or ())
    index = next((file for file in installed if file.match(INSTALLED)), None)
    return manual_files(Path(index.locate()).parent) if index else {}


def _leads_somewhere(page: str, link: str) -> bool:
    """The examples and the changelog are only in the project's folder."""
    url = urlsplit(link)
    return bool(url.scheme) or not url.path or posixpath.normpath(f"{page}/../{url.path}") in files()


def page(path: str) -> str:
    """Its address is its path in the project, so the links between pages work as they are written."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(_FRONT_MATTER.sub("", files()[path].read_text(encoding="utf-8")))
    headings = [(token, tokens[at + 1].content) for at, token in enumerate(tokens) if token.type == "heading_open"]
    for token, title in headings:
        token.attrSet("id", re.sub(r"[^\w -]", "", title).lower().replace(" ", "-"))  # as GitHub names them
    for link in (child for token in tokens for child in token.children or () if child.type == "link_open"):
        if not _leads_somewhere(path, str(link.attrs["href"])):
            del link.attrs["href"]
    return templates.get_template("manual.html").render(
        title=headings[0][1] if headings else path,
        body=Markup(markdown.renderer.render(tokens, markdown.options, {})),
        up="../" * path.count("/"),
        styles=Markup("".join((STATIC / name).read_text(encoding="utf-8") for name in ("board.css", "manual.css"))),
    )
