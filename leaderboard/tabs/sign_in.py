"""Signing in on a Space: Gradio's button, and the handler that tells the page who is signed in."""

import gradio as gr

from leaderboard.routes.identity import Credentials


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
