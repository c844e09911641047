"""Texts written from JSON records, in which people and judges marked errors (Kasner et al., arXiv 2504.08697)."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

SPANS = github_repo(
    "llm-span-annotators/span-annotation", "5c39826d9d89b69aa1958d6e40d151382f8b800d", benchmark="data-to-text"
)
PEOPLE = PinnedFile(SPANS, "annotations/human/d2t-eval/test/annotations.jsonl")
OUTPUTS = files_of(SPANS, "outputs/")
INPUT_PATH = "inputs/d2t-eval/{}/test.json"
JUDGE_PATH = "annotations/model/d2t-eval/test/{}/annotations.jsonl"
# Each judge's folder has such a file.
PROMPT = github_links(
    SPANS.repo, "35d405e979d182ce05d33700af6d6bb71a836f0e", "annotations/model/d2t-eval/test/gpt4o/config.yaml"
)
REQUESTS = {
    "d2t-football": "Write a report of this football match from its data.",
    "d2t-gsmarena": "Write a description of this product from its data.",
    "d2t-openweather": "Write a weather forecast from this data.",
}
# The model behind each folder. Ollama's deepseek-r1:70b is the distillation into Llama, and not R1 itself.
MODELS = {
    "claude-3-7-sonnet": "claude-3-7-sonnet-20250219",
    "deepseek-r1": "DeepSeek-R1-Distill-Llama-70B",
    "gemini-2-0-flash-thinking": "gemini-2.0-flash-thinking-exp-01-21",
    "gpt4o": "gpt-4o-2024-11-20",
    "llama3-3": "Llama-3.3-70B-Instruct",
    "o3-mini": "o3-mini-2025-01-31",
}
CELL = ["instruction_id", "system"]
CREDIT = (
    "Released by Kasner et al. (arXiv 2504.08697) as {}. With their prompt, it marked the errors in each text. "
    "Its score here is minus their number."
)


class DataToText(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name="data-to-text",
        track="ranking",
        title="Data-to-text faithfulness",
        gold="minus the mean number of errors that people marked in each system's texts",
        gold_kind="scores",
        human_scores="upstream",
        anchor="gpt4o",
        upstream=f"{SPANS.repo}/d2t-eval",
        question="Which judge can tell whether a text is faithful to its data?",
        task="Writing from structured data",
        language="English",
        rated="The errors in each text, marked as spans. The score is minus their number, averaged over annotators",
        criterion=(
            "How few errors the response has, given the data in the request. An error is a statement that "
            "contradicts the data, cannot be checked from it or is misleading, or a passage that is incoherent or "
            "repeats an earlier one. Each error counts the same, and a response with none is best."
        ),
        licence="MIT",
        citation="Kasner et al. (arXiv 2504.08697), who also released the judges' annotations",
        url="https://github.com/llm-span-annotators/span-annotation",
    )
    papers = (
        Paper(
            "spanannotators",
            "Large Language Models as Span Annotators",
            "Kasner, Zdeněk and others",
            2025,
            "2504.08697",
        ),
    )
    caveats = (
        "People and the released judges marked errors as spans, and nobody gave a score. Ours is minus the number of "
        "spans, averaged over annotators, so a small error counts as much as a grave one.",
        "Incoherent and repetitive passages count as errors too. Each text had one or two annotators.",
        "There are only four systems, so their order says little about a judge.",
        "The DeepSeek and Llama judges are Ollama's deepseek-r1:70b, which is a distillation into Llama, and "
        "llama3.3:70b.",
    )
    tasks = ("RAG and faithfulness",)
    position = 15
    upstream = SPANS
    required = (PEOPLE, *files_of(SPANS, "inputs/"), *OUTPUTS)

    def ratings(self, settings: EvaluatorSettings) -> pd.DataFrame:
        return _span_scores(PEOPLE, settings)

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        requests = {dataset: _requests(dataset, settings) for dataset in REQUESTS}
        # The folder names the writer, since two files spell their `setup_id` differently from the annotations.
        rows = [
            (_record_id(line), file.path.split("/")[2], requests[line["dataset"]][line["example_idx"]], line["output"])
            for file in OUTPUTS
            for line in _test_lines(file, settings)
        ]
        return self.ratings(settings).merge(pd.DataFrame(rows, columns=[*CELL, "instruction", "response"]), on=CELL)

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], "numeric", PROMPT)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for folder, model in MODELS.items():
            judge = Judge(name=model, realization="error spans", notes=(CREDIT.format(folder),))
            paths = (JUDGE_PATH.format(folder),)
            yield Release(f"{self.name}: {model}", SPANS, paths, partial(_read_judge, judge), model, shipped=True)


def _requests(dataset: str, settings: EvaluatorSettings) -> list[str]:
    content = json.loads(SPANS.read(INPUT_PATH.format(dataset), settings))
    records = content["forecasts"] if dataset == "d2t-openweather" else content
    return [f"{REQUESTS[dataset]}\n\n{json.dumps(record, ensure_ascii=False)}" for record in records]


def _test_lines(file: PinnedFile, settings: EvaluatorSettings) -> list[dict[str, Any]]:
    """People's file also holds a split on which the authors measured agreement."""
    return [line for line in map(json.loads, file.read(settings).splitlines()) if line["split"] == "test"]


def _record_id(line: dict[str, Any]) -> str:
    return f"{line['dataset']}-{line['example_idx']:02}"


def _span_scores(file: PinnedFile, settings: EvaluatorSettings) -> pd.DataFrame:
    rows = [(_record_id(line), line["setup_id"], -len(line["annotations"])) for line in _test_lines(file, settings)]
    return pd.DataFrame(rows, columns=[*CELL, "score"]).groupby(CELL).mean().reset_index()


def _read_judge(judge: Judge, release: Release, benchmark: Benchmark) -> list[Scores]:
    return [released_judge(benchmark, judge, _span_scores(PinnedFile(SPANS, release.paths[0]), benchmark.settings))]


BENCHMARKS = [DataToText()]
