"""The dataset card. It holds no submitter's text."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from evaluator.benchmarks.track import Track
from evaluator.core.names import clean
from submissions.dataset.layout import FORMAT, Leaderboard


def _as_text(text: str) -> str:
    """An operator's words on one line, with nothing that Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|]", r"\\\g<0>", clean(text))


_ENVIRONMENT = Environment(loader=FileSystemLoader(Path(__file__).parent), keep_trailing_newline=True)
_ENVIRONMENT.filters["as_text"] = _as_text


def write_card(
    leaderboards: Mapping[str, Leaderboard], tracks: Mapping[str, Track], paths: Collection[str], repo_id: str | None
) -> bytes:
    """`paths` are the files that the dataset will hold."""
    configs: list[dict[str, object]] = []
    for name, each in leaderboards.items():
        files = (
            {name: f"leaderboard/{name}.parquet", f"{name}.results": f"results/{name}.parquet"} if each.entries else {}
        )
        if any(entry.scores_path for entry in each.entries):
            files[f"{name}.scores"] = f"scores/{name}/*.parquet"
        for folder in ("gold", "systems"):
            if (path := f"{folder}/{name}.parquet") in paths:
                files[f"{name}.{folder}"] = path
        configs += [{"config_name": config, "data_files": path} for config, path in files.items()]
    if configs:
        configs[0]["default"] = True
    card: str = _ENVIRONMENT.get_template("card.md").render(
        configs=[json.dumps(config) for config in configs],
        leaderboards=leaderboards,
        manifests=[tracks[name].manifest for name in leaderboards if name in tracks],
        first=configs[0]["config_name"] if configs else "",
        repo=repo_id or "path/to/dataset",
        format=FORMAT,
    )
    return card.encode()
