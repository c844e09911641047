"""The dataset card. It holds no submitter's text."""

import json
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Template

from submissions.dataset.layout import FORMAT, Standings

_CARD = Template((Path(__file__).parent / "card.md").read_text(encoding="utf-8"), keep_trailing_newline=True)


def write_card(standings: Mapping[str, Standings], repo_id: str | None) -> bytes:
    configs: list[dict[str, object]] = []
    for name, each in standings.items():
        files = (
            {name: f"leaderboard/{name}.parquet", f"{name}.results": f"results/{name}.parquet"} if each.entries else {}
        )
        if any(entry.scores_path for entry in each.entries):
            files[f"{name}.scores"] = f"scores/{name}/*.parquet"
        configs += [{"config_name": config, "data_files": path} for config, path in files.items()]
    if configs:
        configs[0]["default"] = True
    card: str = _CARD.render(
        configs=[json.dumps(config) for config in configs],
        standings=standings,
        first=configs[0]["config_name"] if configs else "",
        repo=repo_id or "path/to/dataset",
        format=FORMAT,
    )
    return card.encode()
