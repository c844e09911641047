"""How to take a row's judge away: its file, and the commands that run it and check it on a visitor's data."""

import shlex
import textwrap
from functools import cached_property

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.realizations import PROMPTED, REALIZATIONS, plain_name
from evaluator.judges.judge_file import JudgeFile
from evaluator.sources.catalog import public_benchmark
from evaluator.sources.public import AuthorsPrompt
from leaderboard.views.wording import retirement
from submissions.dataset.entries import Entry

BASE_URL = "http://127.0.0.1:8000/v1"
FUNCTION = "judge.py:score"
OWN_CRITERION = "Whether the response is correct and helpful"
USUAL_FIELDS = {"instruction", "response", "response_a", "response_b", "criterion", "fence"}
REPLACE_MODEL = "The model is named as its authors name it. Replace that with the id that your provider gives it."
REPLACE_REWARD_MODEL = "The model is named as its authors name it. Replace that with its id on the Hugging Face Hub."
SETTINGS_UNKNOWN = (
    "The settings with which it was measured, such as the temperature, are not known. The defaults apply."
)
FIND_PROVIDER = "To use it, you need a provider that still serves it."
CRITERION_WITHHELD = "The criterion with which it was measured is not public, so it is left out. Give your own."


class Use:
    def __init__(self, benchmark: Benchmark, entry: Entry) -> None:
        self.benchmark, self.entry, self.judge = benchmark, entry, entry.judge
        self.file_name = f"{entry.id}.judge.yaml"
        self.model = self.judge.model or self.judge.name

    @cached_property
    def authors(self) -> AuthorsPrompt | None:
        """None unless the row is a paper's."""
        public = public_benchmark(self.benchmark)
        return public.authors_prompt(self.judge) if public and self.entry.is_from_paper else None

    @property
    def _may_be_a_model(self) -> bool:
        """Whether it was submitted, and is no function. A function's run has calls, but no prompt and no tokens."""
        usage = self.judge.usage
        is_function = bool(usage and usage.calls and not usage.tokens and not self.judge.prompt)
        return self.entry.origin == "run" or (self.entry.origin == "uploaded" and not is_function)

    @cached_property
    def file(self) -> JudgeFile | None:
        """The judge that was measured or, for a paper's row, our nearest."""
        benchmark = self.benchmark
        if self.authors and self.authors.nearest:
            return JudgeFile.default(self.model, self.authors.nearest, benchmark.public_criterion)
        if not self._may_be_a_model:
            return None
        fields = benchmark.source.fields if benchmark.source else benchmark.manifest.fields or ()
        return JudgeFile.of(self.judge, benchmark.public_criterion, fields)

    @property
    def realization(self) -> str | None:
        """How the commands ask a model. None where the row is not known to be a model that we can ask."""
        if self.file:
            return self.file.realization
        name = plain_name(self.judge.realization)
        return name if self._may_be_a_model and name in REALIZATIONS else None

    @property
    def lacks_criterion(self) -> bool:
        return bool(self.file and not self.file.criterion and "{criterion}" in (self.file.template or ""))

    @property
    def warnings(self) -> list[str]:
        """They head the file too, so they hold no submitter's text."""
        retired = [retirement(self.entry.retired), FIND_PROVIDER] if self.entry.retired else []
        return retired + self._differences

    @property
    def _differences(self) -> list[str]:
        """Where the file is not what was measured."""
        if not self.file:
            return []
        if not self.authors:
            lacks_settings = self.realization in PROMPTED and not self.judge.sent
            return [SETTINGS_UNKNOWN] * lacks_settings + [CRITERION_WITHHELD] * self.lacks_criterion
        if self.realization not in PROMPTED:
            return [
                "This is not the setup that was measured: the authors ran the model with their own code, "
                "so its scores may differ.",
                REPLACE_REWARD_MODEL,
            ]
        return [
            "This is not the prompt that was measured. The row's figures come from its authors' prompt, "
            f"and may not hold for ours. This is our nearest, {self.realization}.",
            REPLACE_MODEL,
        ]

    @cached_property
    def text(self) -> str | None:
        if self.file is None:
            return None
        comments = (f"# {line}\n" for warning in self.warnings for line in textwrap.wrap(warning, 64))
        return "".join(comments) + self.file.to_yaml()

    @property
    def why_no_file(self) -> str:
        if self.entry.origin == "baseline":
            return "A baseline is a simple rule with no model and no prompt. It shows what a judge has to beat."
        if self.entry.is_from_paper:
            return "Its authors ran it with their own code, and none of our realizations comes near it."
        if self.realization:
            return "The board does not have the prompt and settings that made its scores. Only its submitter does."
        return "Its scores came without a prompt, as those of a Python function or of another tool do."

    @property
    def has_commands(self) -> bool:
        return self.file is not None or self.entry.origin in ("run", "uploaded")

    @property
    def compares(self) -> bool:
        """Whether it picks one of two responses, and so gives no score to a table's single responses."""
        return self.realization in ("vanilla", "solve_first")

    @property
    def needs_server(self) -> bool:
        is_served = self.entry.origin == "run" or bool(self.file and self.file.reward_server)
        return self.realization in PROMPTED or is_served

    @property
    def further_columns(self) -> list[str]:
        """Those that a submitter's template names."""
        prompt = self.file and self.file.prompt()
        return [name for name in prompt.placeholders if name not in USUAL_FIELDS] if prompt else []

    @property
    def run_command(self) -> str:
        if self.compares:
            return "judgeboard benchmark create my-labels --responses preferences.csv"
        anchor = ["--anchor", "baseline"] if self.realization == "anchor" else []
        return self._run("--responses", "responses.csv", *anchor)

    @property
    def check_command(self) -> str:
        """It makes no call that the first command has paid for."""
        if self.compares:
            return self._run("--benchmark", "my-labels")
        return (
            "judgeboard benchmark create my-labels --responses responses.csv &&\n"
            "judgeboard evaluate scores.csv --benchmark my-labels"
        )

    def _run(self, *texts: str) -> str:
        if self.file:
            judge = ["--judge", self.file_name]
        elif self.realization:
            judge = ["--model", self.model, "--realization", self.realization]
        else:
            judge = ["--function", FUNCTION]
        server = ["--base-url", BASE_URL] if self.needs_server else []
        lines = [["judgeboard", "run", *judge], server, [*texts, "--out", "scores.csv"]]
        if self.lacks_criterion:
            lines.append(["--criterion", OWN_CRITERION])
        return " \\\n  ".join(shlex.join(words) for words in lines if words)
