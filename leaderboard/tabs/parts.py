"""What the tabs share."""

import gradio as gr

from leaderboard.views.render import STATIC

LOADING = '<div class="jb-loading">Loading…</div>'


def html(content: str = "", *scripts: str) -> gr.HTML:
    """Only for HTML that the templates have escaped. The scripts run as one, with `element` set to the component."""
    script = "\n".join((STATIC / name).read_text(encoding="utf-8") for name in scripts)
    return gr.HTML(content, js_on_load=script or None, elem_classes="jb", apply_default_css=False, padding=False)


def live(source: str) -> gr.HTML:
    return html(f'<div data-source="{source}">{LOADING}</div>', "live.js")
