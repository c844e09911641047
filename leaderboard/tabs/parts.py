"""What the tabs share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import gradio as gr

from evaluator.core.errors import InputError
from leaderboard.views.render import STATIC, render
from submissions.intake.accept import Receipt
from submissions.intake.access import Actor

Arguments = ParamSpec("Arguments")
Form = dict[gr.components.Component, Any]
LOADING = '<div class="jb-loading">Loading…</div>'


def html(content: str = "", *scripts: str) -> gr.HTML:
    """Only for HTML that the templates have escaped."""
    script = "\n".join((STATIC / name).read_text(encoding="utf-8") for name in scripts)
    return gr.HTML(content, js_on_load=script or None, elem_classes="jb", apply_default_css=False, padding=False)


def live(source: str, every: int | None = None) -> gr.HTML:
    repeat = f' data-every="{every}"' if every else ""
    return html(f'<div data-source="{source}"{repeat}>{LOADING}</div>', "live.js")


def outcome(
    title: str,
    *,
    problems: Sequence[str] = (),
    lines: Sequence[str] = (),
    receipt: Receipt | None = None,
    trial: str | None = None,
) -> str:
    return render("outcome.html", title=title, problems=problems, lines=lines, receipt=receipt, trial=trial)


def refusing(title: str) -> Callable[[Callable[Arguments, str]], Callable[Arguments, str]]:
    """Shows a handler's InputError in the page. Gradio's own error toast would read it as HTML."""

    def decorate(handler: Callable[Arguments, str]) -> Callable[Arguments, str]:
        @functools.wraps(handler)
        def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> str:
            try:
                return handler(*arguments, **keywords)
            except InputError as error:
                return outcome(title, problems=error.problems)

        return guarded

    return decorate


def actor(profile: gr.OAuthProfile | None, token: object) -> Actor:
    return Actor(user=profile.username if profile else None, token=text(token) or None)


def text(value: object) -> str:
    """A field's value. Through Gradio's API it can be any JSON at all."""
    return "" if value is None else str(value).encode(errors="replace").decode().strip()
