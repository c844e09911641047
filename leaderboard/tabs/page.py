"""The Gradio page: its masthead, tabs, theme and sign-in button."""

from collections.abc import Callable

import gradio as gr
from fastapi import FastAPI
from gradio.route_utils import STATIC_TEMPLATE_LIB
from gradio.routes import templates
from jinja2 import Environment, FileSystemLoader

from leaderboard.routes.ui.identity import Credentials
from leaderboard.views.news import ATOM, FEED_PATH
from leaderboard.views.render import MODULES, STATIC, render
from submissions.state.home import Home

STYLES = ("board.css", "table.css", "overview.css", "overall.css", "forms.css")
FEED_LINK = f'<link rel="alternate" type="{ATOM}" title="What is new on Judgeboard" href="{FEED_PATH}">'
LOADING = '<div class="jb-loading">Loading…</div>'


class _PageLoader(FileSystemLoader):
    """Puts the feed's link in the HTML itself. Gradio adds its `head` with a script, which feed readers do not run."""

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        source, path, is_current = super().get_source(environment, template)
        return source.replace("</head>", f"{FEED_LINK}</head>", 1), path, is_current


def html(content: str, start: str) -> gr.HTML:
    """Only for HTML that the templates have escaped. `start` is the export of main.js that takes over the component."""
    # A relative import would start from Gradio's own script, not from the page.
    script = f'import(new URL("ui/static/main.js", document.baseURI)).then((main) => main.{start}(element))'
    return gr.HTML(content, js_on_load=script, elem_classes="jb", apply_default_css=False, padding=False)


def live(source: str) -> gr.HTML:
    return html(f'<div data-source="{source}">{LOADING}</div>', "startLive")


def sign_in_button(credentials: Credentials) -> None:
    def credential(profile: gr.OAuthProfile | None) -> str:
        """Gradio gives no profile to a request from another site, so only our own page gets one."""
        return credentials.issue(profile.username) if profile else ""

    # Its icon would come from Gradio's file route, which is closed.
    gr.LoginButton(size="md", icon=None, scale=0, min_width=240)
    # Nobody presses this: the page's script calls the handler by its name.
    gr.Button(visible=False).click(
        credential, outputs=gr.Textbox(visible=False), queue=False, api_visibility="undocumented"
    )


MASTHEAD = """<header class="jb-masthead"><h1>Judgeboard</h1>
<p>LLM judges, ranked by how closely they agree with people.</p><a href="manual/README.md#manual">Manual</a></header>"""
LAYOUT = """
.gradio-container .main.app { max-width: 1320px !important; padding: 14px clamp(10px, 2vw, 28px) !important; }
.gradio-container .html-container { padding: 0 !important; }
.gradio-container .tabitem { padding: 0 !important; }
"""


def mount_site(app: FastAPI, home: Home, credentials: Credentials) -> None:
    on_space = home.settings.on_space
    signs_in = " data-signs-in" if on_space else ""
    styles = "".join((STATIC / name).read_text(encoding="utf-8") for name in STYLES)
    # Otherwise each level of imports would wait for the one before it, and all of them for Gradio.
    preloads = "".join(f'<link rel="modulepreload" href="ui/static/{name}">' for name in MODULES)
    with gr.Blocks(title="Judgeboard", analytics_enabled=False, fill_width=True) as page:
        with gr.Row():
            with gr.Column(min_width=300):
                html(f"<div{signs_in}>{MASTHEAD}</div>", "startPage")
            if on_space:  # elsewhere the button would sign everyone in as the operator
                sign_in_button(credentials)
        with gr.Tabs():
            with gr.Tab("Leaderboard"):
                html(f'<div id="jb-board">{LOADING}</div>', "startBoard")
            with gr.Tab("Submit"):
                html(f'<div id="jb-submit">{LOADING}</div>', "startSubmit")
            with gr.Tab("Queue"):
                html(render("queue_tab.html", has_roster=home.roster is not None), "startQueue")
            with gr.Tab("About"):
                live("ui/about")
                live("ui/citation")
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
    templates.env.loader = _PageLoader(STATIC_TEMPLATE_LIB)
    gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=theme,
        head=f"{preloads}<style>{styles}{LAYOUT}</style>",
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=[],
        ssr_mode=False,
        run_history=False,
        mcp_server=False,
        enable_monitoring=False,
    )
