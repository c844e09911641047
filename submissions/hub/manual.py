"""Which files make up the manual, for a deploy and for the site."""

import re
from pathlib import Path

INDEX = "README.md"
_PAGE = re.compile(r"\]\((docs/[\w-]+\.\w+)")


def manual_files(root: Path) -> dict[str, Path]:
    """The README and the pages that it links to, by path. Not the examples, among which people keep their own data."""
    paths = (INDEX, *_PAGE.findall((root / INDEX).read_text(encoding="utf-8")))
    return {path: root / path for path in paths if (root / path).is_file()}
