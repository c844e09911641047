"""The Submit tab. Anyone can call these handlers through Gradio's API, so every check is behind them, in intake."""

from pathlib import Path
from typing import Any

import gradio as gr

from evaluator.core.errors import InputError, validated
from evaluator.core.realizations import REALIZATIONS
from evaluator.judges.config import JudgeConfig
from evaluator.reading.columns import Vocabulary
from evaluator.reading.judges import ReadOptions
from leaderboard.tabs.parts import Form, actor, html, outcome, refusing, text
from leaderboard.views.columns import interval, number
from leaderboard.views.render import render
from leaderboard.views.tracks import PRESENTATIONS
from submissions.intake import accept
from submissions.state.home import Home
from submissions.state.submission import Details
from submissions.worker.runs import try_endpoint

MAX_CHECKED = 10
PERMANENCE = (
    "What you submit is published for anyone to download. Withdrawing takes a row off the board, "
    "but its scores stay in the dataset's history."
)


class SubmitTab:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._benchmarks = [(track.manifest.title, name) for name, track in home.tracks.items()]
        if home.settings.on_space:  # elsewhere the button would sign everyone in as the operator
            gr.LoginButton(size="md")
        with gr.Row():
            with gr.Column(scale=3, min_width=300), gr.Tabs():
                with gr.Tab("Score file"):
                    file_fields = self._file_fields()
                    with gr.Row():
                        check = gr.Button("Check without submitting")
                        send_file = gr.Button("Submit file", variant="primary")
                with gr.Tab("Model endpoint"):
                    endpoint_fields = self._endpoint_fields()
                    with gr.Row():
                        trial = gr.Button("Try a few calls")
                        send_endpoint = gr.Button("Submit endpoint", variant="primary")
            with gr.Column(scale=2, min_width=300):
                result = html()
                shared = self._shared_fields()
                html(f'<p class="jb-quiet">{PERMANENCE}</p>')
        shown: dict[str, Any] = {"outputs": result, "scroll_to_output": True, "api_visibility": "undocumented"}
        check.click(self.check_file, file_fields | shared, concurrency_limit=1, **shown)
        send_file.click(self.submit_file, file_fields | shared, concurrency_limit=2, **shown)
        trial.click(self.try_endpoint, endpoint_fields | shared, concurrency_limit=4, **shown)
        send_endpoint.click(self.submit_endpoint, endpoint_fields | shared, concurrency_limit=2, **shown)

    def _file_fields(self) -> set[gr.components.Component]:
        with gr.Row():
            self._file_name = gr.Textbox(label="Judge name", placeholder="As the board should show it", max_lines=1)
            self._benchmark = gr.Dropdown(self._benchmarks, label="Benchmark")
        guide = html(self.file_help(self._benchmarks[0][1]))
        self._benchmark.change(self.file_help, self._benchmark, guide, show_progress="hidden", api_visibility="private")
        self._file = gr.File(label="Score file", height=130)
        with gr.Accordion("How to read the file", open=False):
            choices = [("Not declared", ""), *((name, name) for name in REALIZATIONS)]
            self._declared = gr.Dropdown(
                choices, value="", label="Declared realization", info="Scores outside its range are named."
            )
            self._flipped = gr.Checkbox(label="Lower is better")
            self._columns = gr.Textbox(
                label="Column names",
                info="For headers that are not recognised, one a line, as in score=points.",
                lines=2,
            )
            self._encoding = gr.Textbox(
                label="Encoding", info="If names are misread. For example, cp1250.", placeholder="Detected", max_lines=1
            )
        reading = {self._declared, self._flipped, self._columns, self._encoding}
        return {self._file_name, self._benchmark, self._file, *reading}

    def _endpoint_fields(self) -> set[gr.components.Component]:
        def box(label: str, info: str | None = None, placeholder: str | None = None) -> gr.Textbox:
            return gr.Textbox(label=label, info=info, placeholder=placeholder, max_lines=1)

        html(render("endpoint_help.html", tracks=self._home.tracks.values()))
        settings: dict[str, gr.components.Component] = {}
        with gr.Row():
            settings["base_url"] = box("Base URL", placeholder="https://api.example.com/v1")
            settings["model"] = box("Model", placeholder="The server's name for it")
        self._key = gr.Textbox(
            label="API key", type="password", info="Kept encrypted, and erased when the run ends or pauses."
        )
        with gr.Row():
            self._run_name = box("Name on the board", placeholder="The model's name")
            settings["realization"] = gr.Dropdown(list(REALIZATIONS), label="Realization")
        self._entered = gr.CheckboxGroup(self._benchmarks, value=[self._benchmarks[0][1]], label="Benchmarks")
        with gr.Accordion("Cost and limits", open=False):
            with gr.Row():
                settings["instructions"] = box("Preview size", "Judge only this many instructions.")
                settings["token_budget"] = box("Token budget", "The run pauses once it is spent.")
                settings["concurrency"] = box("Calls at once", f"Up to {accept.MAX_CONCURRENT_CALLS}.", "16")
            with gr.Row():
                settings["input_price"] = box("Input price", "Dollars per million tokens.")
                settings["output_price"] = box("Output price", "Dollars per million tokens.")
        with gr.Accordion("Prompt and sampling", open=False):
            fields = "{instruction} and {response}, or {response_a} and {response_b} for a comparison"
            settings["template"] = gr.Textbox(
                label="Your own prompt template", info=f"Use {fields}. It is published with the row.", lines=4
            )
            with gr.Row():
                settings["temperature"] = box("Temperature", placeholder="0")
                settings["max_tokens"] = box("Token limit", placeholder="By realization")
                settings["reasoning_effort"] = box("Reasoning effort", placeholder="low, medium or high")
                settings["reward_server"] = gr.Dropdown(["vllm", "sglang", "tei"], label="Reward server")
        self._settings = settings
        return {*settings.values(), self._key, self._run_name, self._entered}

    def _shared_fields(self) -> set[gr.components.Component]:
        with gr.Accordion("About the model (optional)", open=True):
            self._facts: dict[str, gr.components.Component] = {
                "link": gr.Textbox(label="Link", placeholder="https://", max_lines=1)
            }
            with gr.Row():
                self._facts["size"] = gr.Textbox(label="Size in billions", max_lines=1, min_width=100)
                self._facts["open_weights"] = gr.Dropdown(
                    [("Unknown", ""), ("Open", "true"), ("Closed", "false")], value="", label="Weights", min_width=100
                )
                self._facts["licence"] = gr.Textbox(label="Licence", max_lines=1, min_width=100)
            with gr.Row():
                self._facts["model_id"] = gr.Textbox(
                    label="Model id", info="Links its rows across tracks.", max_lines=1
                )
                self._facts["own_system"] = gr.Textbox(label="Own system", info="For the self-bias test.", max_lines=1)
            self._facts["note"] = gr.Textbox(label="Note", lines=2)
        with gr.Accordion("Replace an earlier submission", open=False):
            self._replaces = gr.Textbox(label="Its id", max_lines=1)
            self._token = gr.Textbox(label="Its token", type="password")
        return {*self._facts.values(), self._replaces, self._token}

    def file_help(self, benchmark: str) -> str:
        track = self._home.track(benchmark)
        layout, limit = PRESENTATIONS[track.kind].file_layout, self._home.settings.max_upload_mb
        return render("file_help.html", track=track, layout=layout, limit=limit)

    @refusing("The file has problems")
    def check_file(self, form: Form) -> str:
        path, options = self._upload(form)
        track = self._home.track(form[self._benchmark])
        judges = accept.check_file(
            self._home, track.name, path, self._details(form, text(form[self._file_name]) or "Your judge"), options
        )
        presentation, lines = PRESENTATIONS[track.kind], []
        for scores in judges[:MAX_CHECKED]:
            result = track.measurer.measure(scores, diagnose=False)
            figure = result.figures[track.metrics[0]]
            measured = ""
            if figure:
                bounds = interval(figure, presentation.form) or "no interval"
                measured = f"{presentation.headline.lower()} {number(figure.value, presentation.form)} ({bounds})."
            lines += [
                f"{scores.judge.label}: {measured} {result.reason or 'It covers enough for a rank.'}",
                *scores.judge.notes,
                *result.notes,
            ]
        if len(judges) > MAX_CHECKED:
            lines.append(f"{len(judges) - MAX_CHECKED} more judges can be read too.")
        return outcome("The file can be submitted. Nothing was stored.", lines=list(dict.fromkeys(lines)))

    @refusing("Nothing was submitted")
    def submit_file(self, form: Form, profile: gr.OAuthProfile | None) -> str:
        path, options = self._upload(form)
        if not (name := text(form[self._file_name])):
            raise InputError("Give the judge a name, for its row on the board.")
        who, replaces = actor(profile, form[self._token]), text(form[self._replaces]) or None
        receipt = accept.accept_file(
            self._home, who, form[self._benchmark], path, self._details(form, name), options, replaces=replaces
        )
        path.unlink(missing_ok=True)
        return outcome("Received and queued", receipt=receipt, lines=receipt.notes)

    @refusing("The trial failed")
    def try_endpoint(self, form: Form, profile: gr.OAuthProfile | None) -> str:
        trial = try_endpoint(
            self._home, actor(profile, None), form[self._entered] or [], self._config(form), text(form[self._key])
        )
        return outcome("The endpoint works. Nothing was stored.", trial=str(trial))

    @refusing("Nothing was submitted")
    def submit_endpoint(self, form: Form, profile: gr.OAuthProfile | None) -> str:
        config, who = self._config(form), actor(profile, form[self._token])
        details, key = self._details(form, text(form[self._run_name]) or config.model), text(form[self._key])
        receipt = accept.accept_endpoint(
            self._home,
            who,
            form[self._entered] or [],
            config,
            key,
            details,
            replaces=text(form[self._replaces]) or None,
        )
        return outcome("Received and queued", receipt=receipt)

    def _upload(self, form: Form) -> tuple[Path, ReadOptions]:
        if not form[self._file] or not Path(form[self._file]).is_file():
            raise InputError("Choose a score file. An upload is deleted once it is submitted, or after ten minutes.")
        vocabulary = Vocabulary.parse(filter(str.strip, text(form[self._columns]).splitlines()))
        options = ReadOptions(
            realization=form[self._declared],
            lower_is_better=bool(form[self._flipped]),
            encoding=text(form[self._encoding]),
            vocabulary=vocabulary,
        )
        return Path(form[self._file]), options

    def _details(self, form: Form, name: str) -> Details:
        return validated(
            Details, {field: text(form[component]) for field, component in self._facts.items()} | {"name": name}
        )

    def _config(self, form: Form) -> JudgeConfig:
        return validated(JudgeConfig, {field: text(form[component]) for field, component in self._settings.items()})
