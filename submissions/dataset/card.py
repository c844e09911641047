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
    for leaderboard in leaderboards.values():
        for config, pattern in _data_files(leaderboard, paths).items():
            configs.append({"config_name": config, "data_files": pattern})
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


def _data_files(leaderboard: Leaderboard, paths: Collection[str]) -> dict[str, str]:
    """A benchmark's configs for `load_dataset`, each with the files that it reads."""
    name = leaderboard.benchmark
    files = {}
    if leaderboard.entries:
        files[name] = f"leaderboard/{name}.parquet"
        files[f"{name}.results"] = f"results/{name}.parquet"
    if any(entry.scores_path for entry in leaderboard.entries):
        files[f"{name}.scores"] = f"scores/{name}/*.parquet"
    for folder in ("gold", "systems"):
        path = f"{folder}/{name}.parquet"
        if path in paths:
            files[f"{name}.{folder}"] = path
    return files
