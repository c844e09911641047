"""TREC RAG 2024, as sampled by Sukul: retrieved passages, whose relevance NIST's assessors graded."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

REPO = github_repo("asukul/RAG-Eval-LLM-Judge", "1b6065c4b622f4e39ce708ec988031aab088d5cd", benchmark="trec-rag")
GRADES = PinnedFile(REPO, "results/trec-rag-2024_judges.json")
UMBRELA_GRADES = PinnedFile(REPO, "results/umbrela_baseline_trec_rag_2024.json")
PASSAGES = PinnedFile(REPO, "data/passages.json")
QUERIES = PinnedFile(REPO, "data/topics.rag24.test.txt")
PROMPT = github_links(REPO.repo, "5cb72c21e60d79533784811f457201aec7baac45", "src/eval_llm_judge.py")
UMBRELA_PROMPT = github_links(REPO.repo, "ca6a7ec2753ac21766e439d5f3c83f6a6a3a1751", "src/run_umbrela_baseline.py")
COLUMNS = ["instruction_id", "system", "score"]
CREDIT = (
    "Released by Sukul (CC BY 4.0) as {}. It graded relevance from 0 to 3 with the author's prompt, "
    "and saw only 500 characters of each passage."
)


def _judge(released_as: str, name: str, realization: str = "relevance grade", **facts: Any) -> tuple[str, Judge]:
    return released_as, Judge(name=name, realization=realization, notes=(CREDIT.format(released_as),), **facts)


# The file has three more, which each graded under 40% of the passages.
JUDGES = (
    _judge("Claude Opus 4.7 (OpenRouter)", "Claude Opus 4.7"),
    _judge("Claude Sonnet 4.6 (OpenRouter)", "Claude Sonnet 4.6"),
    _judge("GPT-5.5 (reasoning=low)", "GPT-5.5", "relevance grade with low reasoning"),
    _judge("GPT-4o (chat)", "GPT-4o", version_unknown=True),
    _judge("Qwen 3.6 Plus (OpenRouter)", "Qwen 3.6 Plus", model="qwen3.6-plus"),
    _judge("Gemma 4 26B (OpenRouter)", "Gemma 4 26B", model="gemma-4-26b-a4b-it"),
)
UMBRELA = Judge(
    name="gpt-4o-2024-08-06",
    realization="umbrela",
    notes=(
        "Released by Sukul (CC BY 4.0) as UMBRELA. It graded relevance from 0 to 3 with the prompt of Upadhyay et al. "
        "(arXiv 2406.06519), and saw up to 1,500 characters of each passage.",
    ),
)


class TrecRag(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name="trec-rag",
        track="ranking",
        title="TREC RAG passages",
        gold="NIST assessors' relevance grades",
        gold_kind="scores",
        human_scores="upstream",
        upstream=f"{REPO.repo}/trec-rag-2024",
        question="Which judge can tell whether a retrieved passage is relevant?",
        task="Retrieving passages for RAG",
        language="English",
        rated="How relevant the passage is to the query, from 0 to 3",
        criterion=(
            "How relevant the response, which is a retrieved passage, is to the query. The best passage is about the "
            "query and answers it. Next comes one that holds part of an answer, then one that is on the topic without "
            "answering, and last one that is unrelated. Its style does not count."
        ),
        licence="Results CC BY 4.0; the passages are MS MARCO's, under its own terms",
        citation="NIST's grades for TREC RAG 2024, as sampled by Sukul, who also released the judges' grades",
        url=f"https://github.com/{REPO.repo}",
    )
    papers = (
        Paper(
            "sukul",
            "Cross-Family LLM-Judge Agreement for Institutional RAG: A 5-Family, 9-Judge Ablation",
            "Sukul, Adisak",
            2026,
            url=f"https://github.com/{REPO.repo}",
        ),
    )
    tasks = ("RAG and faithfulness",)
    caveats = (
        "All the released judges but UMBRELA saw only 500 characters of a passage, which probably understates them. "
        "A run here shows the whole passage.",
        "The source is not peer reviewed, and its sample has about as many passages of each grade.",
    )
    position = 14
    upstream = REPO
    required = (GRADES,)
    unlicensed_texts = (QUERIES, PASSAGES)

    def ratings(self, settings: EvaluatorSettings) -> pd.DataFrame:
        grades = json.loads(GRADES.read(settings))
        return _cells(grades, grades["human_scores"])[COLUMNS]

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        grades = json.loads(GRADES.read(settings))
        cells = _cells(grades, grades["human_scores"])
        queries = dict(line.split("\t", 1) for line in QUERIES.read(settings).decode().splitlines())
        passages = json.loads(PASSAGES.read(settings))
        return cells[COLUMNS].assign(
            instruction=[f"Find a passage that answers this query.\n\n{queries[query]}" for query in cells["query"]],
            response=["{title}\n\n{text}".format_map(passages[passage]).strip() for passage in cells["passage"]],
            group=cells["query"],
        )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], "likert", UMBRELA_PROMPT if judge.realization == "umbrela" else PROMPT)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield Release("Sukul's judges", REPO, (GRADES.path, UMBRELA_GRADES.path), _read_judges, shipped=True)


def _cells(document: dict[str, Any], scores: list[int | None]) -> pd.DataFrame:
    """The files list the pairs by people's grade, so their order must not show in our ids or rows."""
    cells = pd.DataFrame(document["pair_index"], columns=["query", "passage"])
    cells = cells.assign(system="retriever", score=pd.Series(scores))
    cells = cells.sort_values(["query", "passage"], ignore_index=True)
    return cells.assign(instruction_id=cells["query"] + (cells.groupby("query").cumcount() + 1).map("-p{:02}".format))


def _read_judges(_: Release, benchmark: Benchmark) -> list[Scores]:
    grades, umbrela = (json.loads(file.read(benchmark.settings)) for file in (GRADES, UMBRELA_GRADES))
    tables = [(judge, _cells(grades, grades["per_judge_scores"][released_as])) for released_as, judge in JUDGES]
    tables.append((UMBRELA, _cells(umbrela, umbrela["umbrela_scores"])))
    return [released_judge(benchmark, judge, cells[COLUMNS]) for judge, cells in tables]


BENCHMARKS = [TrecRag()]
