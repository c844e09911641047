"""AgentProcessBench (Fan et al., arXiv 2603.14465): search agents' traces on HotpotQA, labelled by people."""

import json
import math
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.chats.forms import turns_of
from evaluator.reading.chats.transcripts import split, with_setup
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

REPO = github_repo("RUCBM/AgentProcessBench", "0a42606b178a8c69d40c5765dc05c342f921e578", benchmark="agent-search")
TRACES = PinnedFile(REPO, "data/AgentProcessBench/hotpotqa.jsonl")
LABELS = PinnedFile(REPO, "data/AnswerOnly/hotpotqa_final.jsonl")
PROMPT = github_links(REPO.repo, "96bcf8a11edef0131e41b5a8340918016e454c82", "eval/llm_annotation.py")
CELL = ["instruction_id", "system"]
FAILED_CALL = "llm_annotate_failed"
CREDIT = (
    "Released by Fan et al. (arXiv 2603.14465) as {}. With their prompt, it labelled each step, and then the whole "
    "trace as solved (1), unclear (0) or failed (-1). Only that last label counts here."
)


class AgentSearch(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name="agent-search",
        track="ranking",
        title="Search agents",
        gold="each agent's mean label from AgentProcessBench's annotators",
        gold_kind="scores",
        human_scores="upstream",
        anchor="agent-2",
        upstream=f"{REPO.repo}/hotpotqa",
        question="Which judge can tell whether a search agent solved its task?",
        task="Answering questions with a search tool",
        language="English",
        rated="Whether the agent solved its task (1) or failed (-1)",
        criterion=(
            "Whether the agent solved its task: whether its final answer to the question is correct, given what its "
            "searches found. A trace that ends without an answer has failed. The number of steps does not count."
        ),
        licence="None stated",
        citation="AgentProcessBench (Fan et al., arXiv 2603.14465), whose authors also released the judges' labels",
        url=f"https://github.com/{REPO.repo}",
    )
    papers = (
        Paper(
            "agentprocessbench",
            "AgentProcessBench: Diagnosing Step-Level Process Quality in Tool-Using Agents",
            "Fan, Shengda and others",
            2026,
            "2603.14465",
        ),
    )
    tasks = ("Agents",)
    caveats = (
        "People saw the right answer and some LLMs' labels, and judges see neither.",
        "This is only the HotpotQA quarter of its source, which does not name the five agents.",
        "The longest trace has about 230,000 characters, which may not fit a judge's context.",
    )
    position = 13
    upstream = REPO
    required = (LABELS,)
    unlicensed_texts = (TRACES,)

    def ratings(self, settings: EvaluatorSettings) -> pd.DataFrame:
        rows = [(*_cell(record), record["final_label"]) for record in _records(LABELS, settings)]
        return pd.DataFrame(rows, columns=[*CELL, "score"])

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        rows = []
        for _, group in groupby(sorted(_records(TRACES, settings), key=_cell), itemgetter("query_index")):
            records = list(group)
            # A record also holds the right answer and the labels, so only its messages and tools are read.
            chats = [with_setup(turns_of(record["messages"]) or [], record["tools"], None) for record in records]
            rows += [(*_cell(record), *texts) for record, texts in zip(records, split(chats), strict=True)]
        return pd.DataFrame(rows, columns=[*CELL, "instruction", "response"]).merge(self.ratings(settings))

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], "pass_fail", PROMPT)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for _, path in files_of(REPO, "eval/results/"):
            judge = _judge(path)
            yield Release(judge.label, REPO, (path,), _read_judge, model=judge.name, shipped=True)


def _records(file: PinnedFile, settings: EvaluatorSettings) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read(settings).splitlines()]


def _cell(record: dict[str, Any]) -> tuple[str, str]:
    return f"hotpotqa-{record['query_index']:02}", f"agent-{record['sample_index']}"


def _judge(path: str) -> Judge:
    """A judge is named by its folder. A last "-Thinking" is a setting, but Qwen's "-Thinking-2507" is a checkpoint."""
    folder = path.split("/")[2].strip()
    model = folder.removesuffix(" (medium)").removesuffix("-Thinking")
    realization = "step labels with thinking" if "Thinking" in folder else "step labels"
    return Judge(name=model, realization=realization, notes=(CREDIT.format(folder),))


def _read_judge(release: Release, benchmark: Benchmark) -> list[Scores]:
    (path,) = release.paths
    records = sorted(_records(PinnedFile(REPO, path), benchmark.settings), key=itemgetter("updated_at"))
    latest = {_cell(record): record for record in records}
    rows = [
        (*cell, math.nan if (record["comment"] or "").startswith(FAILED_CALL) else record["final_label"])
        for cell, record in latest.items()
    ]
    return [released_judge(benchmark, _judge(path), pd.DataFrame(rows, columns=[*CELL, "score"]))]


BENCHMARKS = [AgentSearch()]
