"""Fills the templates. Everything is escaped unless a template says otherwise, and none does for people's text."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evaluator.benchmarks.groups import by_task
from evaluator.core.names import counted
from evaluator.core.realizations import PROMPTED
from evaluator.core.results import Group, count_models
from evaluator.core.scores import counted_cause
from evaluator.judges.progress import CURES_BY_LABEL, dollars, duration, estimated_part, excerpt
from evaluator.report import raters_in_words
from evaluator.rows import ORIGINS
from leaderboard.views import columns
from leaderboard.views.compare import Duel, JudgeAnalyses, ModelAnalyses, Panels
from leaderboard.views.index import floor_in_words
from leaderboard.views.judge import JudgePage
from leaderboard.views.layouts import layout_of
from leaderboard.views.metrics import METRIC_NAMES, METRICS, label_in_words, metric_in_words
from leaderboard.views.news import FEED_PATH
from leaderboard.views.page import names_systems
from leaderboard.views.recommendation import Advice
from leaderboard.views.roster import day_of
from leaderboard.views.table import ALWAYS_SHOWN
from leaderboard.views.use import Use
from leaderboard.views.view import NO_FILTERS
from leaderboard.views.wording import (
    BY_BOARD,
    FORM_OPTIONS,
    LABELS,
    REALIZATION_HELP,
    as_typed,
    export_command,
    retirement,
    rows_and_models,
    with_labels,
)
from submissions.state.submission import NOT_SAFE_YET

STATIC = Path(__file__).parent / "static"
MODULES = {file.name: file.read_bytes() for file in sorted(STATIC.glob("*.js"))}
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
templates.filters |= {"as_typed": as_typed, "excerpt": excerpt, "unquote": unquote, "day_of": day_of}
templates.filters |= {"counted": counted, "dollars": dollars, "duration": duration, "estimated_part": estimated_part}
templates.filters |= {"counted_cause": counted_cause, "rows_and_models": rows_and_models, "count_models": count_models}
templates.filters |= {"metric_in_words": metric_in_words, "upper_first": lambda text: text[:1].upper() + text[1:]}
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
templates.policies["json.dumps_function"] = json.dumps
templates.globals.update(
    by_task=by_task,
    export_command=export_command,
    floor_in_words=floor_in_words,
    label_in_words=label_in_words,
    names_systems=names_systems,
    raters_in_words=raters_in_words,
    layout_of=layout_of,
    retirement=retirement,
    Advice=Advice,
    Duel=Duel,
    Panels=Panels,
    ModelAnalyses=ModelAnalyses,
    JudgeAnalyses=JudgeAnalyses,
    JudgePage=JudgePage,
    Use=Use,
    PROMPTED=PROMPTED,
    Group=Group,
    ORIGINS=ORIGINS,
    BY_BOARD=BY_BOARD,
    GROUP_HEADINGS=GROUP_HEADINGS,
    ALWAYS_SHOWN=ALWAYS_SHOWN,
    FEED_PATH=FEED_PATH,
    NO_FILTERS=NO_FILTERS,
    NOT_SAFE_YET=NOT_SAFE_YET,
    METRICS=METRICS,
    METRIC_NAMES=METRIC_NAMES,
    CURES=CURES_BY_LABEL,
    FORM_OPTIONS=FORM_OPTIONS,
    LABELS=LABELS,
    REALIZATION_HELP=REALIZATION_HELP,
)
# The macros that most templates use. Each of these files sees those before it.
for _name in ("parts", "table_parts", "describe", "navigation", "recommendation"):
    templates.globals[_name] = templates.get_template(f"{_name}.html").module


def render(template: str, **values: Any) -> str:
    return with_labels(templates.get_template(template).render(values))
