"""The page: its masthead, its four tabs and its theme."""

import gradio as gr
from fastapi import FastAPI

from evaluator.core.settings import MEGABYTE
from leaderboard.tabs.parts import LOADING, html, live
from leaderboard.tabs.queue import queue_tab
from leaderboard.tabs.submit import SubmitTab
from leaderboard.views.render import STATIC
from submissions.state.home import Home

MASTHEAD = """<header class="jb-masthead"><h1>Judgeboard</h1>
<p>LLM judges, ranked by how closely their ranking of AI systems matches people's.</p></header>"""
LAYOUT = """
.gradio-container .main.app { max-width: 1320px !important; padding: 14px clamp(10px, 2vw, 28px) !important; }
.gradio-container .html-container { padding: 0 !important; }
.gradio-container .tabitem { padding: 0 !important; }
"""


def mount_site(app: FastAPI, home: Home) -> None:
    with gr.Blocks(title="Judgeboard", analytics_enabled=False, fill_width=True) as page:
        html(MASTHEAD)
        with gr.Tabs():
            with gr.Tab("Leaderboard"):
                html(f'<div id="jb-board">{LOADING}</div>', "plots.js", "downloads.js", "board.js")
            with gr.Tab("Submit"):
                SubmitTab(home)
            with gr.Tab("Queue"):
                queue_tab(home)
            with gr.Tab("About"):
                live("ui/about")
    theme = gr.themes.Default(
        primary_hue="sky",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    theme.set(
        body_background_fill_dark="#0f141b",
        body_text_color_subdued="#5b6572",
        color_accent="#1f86c9",
        button_primary_background_fill="#0b66a8",
        button_primary_background_fill_hover="#09568e",
        button_primary_background_fill_dark="#0b66a8",
    )
    gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=theme,
        head=f"<style>{(STATIC / 'board.css').read_text(encoding='utf-8')}{LAYOUT}</style>",
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=[],
        ssr_mode=False,
        run_history=False,
        mcp_server=False,
        enable_monitoring=False,
        max_file_size=int(home.settings.max_upload_mb * MEGABYTE),
    )
