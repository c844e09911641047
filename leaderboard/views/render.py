"""Fills the templates. Everything is escaped unless a template says otherwise, and none does for people's text."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evaluator.core.results import Group
from leaderboard.views import columns
from leaderboard.views.metrics import METRIC_NAMES
from leaderboard.views.table import ALWAYS_SHOWN
from submissions.state.submission import NOT_SAFE_YET

STATIC = Path(__file__).parent / "static"
GROUP_HEADINGS = {
    Group.UNRANKED: ("Measured, but not ranked", "Partial or example submissions. Open one for the reason."),
    Group.REPORTED: (
        "Reported by the paper",
        "Copied from the paper, not measured here: no rank or interval, and not directly comparable.",
    ),
    Group.BASELINE: ("Baselines", "Simple rules that a judge should beat. They take no rank."),
}

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
templates.filters |= {"number": columns.number, "interval": columns.interval}
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
templates.policies["json.dumps_function"] = json.dumps
templates.globals.update(
    Group=Group,
    ORIGINS=columns.ORIGINS,
    GROUP_HEADINGS=GROUP_HEADINGS,
    ALWAYS_SHOWN=ALWAYS_SHOWN,
    NOT_SAFE_YET=NOT_SAFE_YET,
    METRIC_NAMES=METRIC_NAMES,
)


def render(template: str, **values: Any) -> str:
    return templates.get_template(template).render(values)
