"""The Queue tab: every submission, and what its owner or an operator can do with it."""

from collections.abc import Callable

import gradio as gr

from evaluator.core.errors import validated
from leaderboard.routes.schemas import SubmissionStatus
from leaderboard.tabs.parts import Form, actor, html, live, outcome, refusing, text
from submissions.intake import access, actions
from submissions.state.home import Home
from submissions.state.submission import REACHED_HUB

OWNER_BUTTONS = {
    "status": "Show status",
    "retry": "Retry or resume",
    "cancel": "Cancel the run",
    "withdraw": "Withdraw",
}


def queue_tab(home: Home) -> None:
    live("ui/queue", every=2000)
    with gr.Accordion("Manage your submission", open=True):
        with gr.Row():
            submission_id = gr.Textbox(label="Submission id", max_lines=1)
            token = gr.Textbox(label="Receipt token", type="password")
        with gr.Accordion("To resume a run", open=False), gr.Row():
            resume = {
                "key": gr.Textbox(label="The key again", type="password"),
                "token_budget": gr.Textbox(label="New token budget", max_lines=1),
                "max_tokens": gr.Textbox(label="New token limit", max_lines=1),
            }
        with gr.Row():
            buttons = {action: gr.Button(label, size="md") for action, label in OWNER_BUTTONS.items()}
        with gr.Accordion("For operators", open=False, visible=home.settings.on_space):
            reason = gr.Textbox(label="Reason, shown in the queue", max_lines=1)
            with gr.Row():
                buttons |= {action: gr.Button(action.capitalize(), size="md") for action in actions.OPERATOR_ACTIONS}
        result = html()
    fields = resume | {"reason": reason}

    def handler(action: str) -> Callable[[Form, gr.OAuthProfile | None], str]:
        @refusing("Nothing was changed")
        def handle(form: Form, profile: gr.OAuthProfile | None) -> str:
            who = actor(profile, form[token])
            wanted = text(form[submission_id])
            if action != "status":
                request = validated(actions.Request, {name: text(form[field]) for name, field in fields.items()})
                actions.act(home, who, wanted, action, request)
            submission = access.find(home, wanted)
            status = SubmissionStatus.of(home, submission, for_owner=who.owns(submission))
            on_hub = REACHED_HUB[status.reached_hub]
            return outcome(
                f"{status.name}: {status.status}",
                lines=[line for line in (status.reason, status.progress, on_hub) if line],
                trial=status.trial,
            )

        return handle

    for action, button in buttons.items():
        button.click(
            handler(action),
            {submission_id, token, *fields.values()},
            result,
            api_name=action,
            api_visibility="undocumented",
        )
