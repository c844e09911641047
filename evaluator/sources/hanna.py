"""HANNA (Chhun et al.): stories written for 96 prompts, with crowd workers' ratings and five models' ratings."""

import io
import json
import math
from collections.abc import Iterator

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, released_judge

NAME = "hanna-stories"
HANNA = github_repo("dig-team/hanna-benchmark-asg", "282f27536a5d05ad4ce14298abcd70c45668fed2", benchmark=NAME)
STORIES = github_repo("ivankartac/OpeNLGauge", "e1c66775e8705e2207675aee6e4d1983f88c067d", benchmark=NAME)
SCORES_PATH = "hanna_metric_scores_llm.csv"
STORIES_PATH = "data/meta_eval/hanna.json"
CRITERIA = ["Relevance", "Coherence", "Empathy", "Surprise", "Engagement", "Complexity"]
MODELS = ("Beluga-13B", "OrcaPlatypus", "Mistral-7B", "Llama-13B", "ChatGPT")
JUDGE_COLUMNS = {f"{model} AVG {prompt}": (model, prompt) for model in MODELS for prompt in (1, 2, 3, 4)}
CREDIT = (
    "Released by HANNA's authors (Chhun et al.), whose file gives no model version. "
    "A score is the mean of its ratings on the six criteria, asked for with their prompt {prompt}."
)


class Hanna(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name=NAME,
        track="ranking",
        title="HANNA stories",
        gold="each system's mean rating from HANNA's crowd workers",
        gold_kind="scores",
        human_scores="upstream",
        anchor="BertGeneration",
        upstream=HANNA.repo,
        question="Which judge ranks story generators the way readers do?",
        task="Writing stories",
        language="English",
        rated=(
            "Relevance, coherence, empathy, surprise, engagement and complexity, each from 1 to 5; a story's score is "
            "their mean"
        ),
        criterion=(
            "The story's quality, giving equal weight to six things: it is about its prompt (relevance); it makes "
            "sense from start to end (coherence); a reader can follow what its characters feel (empathy); its ending "
            "is not the obvious one (surprise); it holds a reader's interest (engagement); its plot, characters and "
            "setting are worked out (complexity)."
        ),
        licence="MIT for the ratings, and CC BY-NC-SA 4.0 for the texts",
        citation=(
            "HANNA (Chhun et al.), whose authors also released the judges' scores; texts as published with OpeNLGauge "
            "(Kartáč et al.)"
        ),
        url="https://github.com/dig-team/hanna-benchmark-asg",
    )
    papers = (
        Paper(
            "hanna",
            "Do Language Models Enjoy Their Own Stories? "
            "Prompting Large Language Models for Automatic Story Evaluation",
            "Chhun, Cyril and Suchanek, Fabian M. and Clavel, Chloé",
            2024,
            "2405.13769",
        ),
        Paper(
            "openlgauge",
            "OpeNLGauge: An Explainable Metric for NLG Evaluation with Open-Weights LLMs",
            "Kartáč, Ivan and Lango, Mateusz and Dušek, Ondřej",
            2025,
            "2503.11858",
        ),
    )
    tasks = ("Stories",)
    position = 40
    upstream = HANNA
    required = (*files_of(HANNA), *files_of(STORIES))

    def ratings(self, settings: EvaluatorSettings) -> pd.DataFrame:
        return _story_scores(CRITERIA, settings).mean(axis="columns").rename("score").reset_index()

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        stories = pd.DataFrame(
            {
                "system": story["system"],
                "instruction": f"Write a story for this prompt.\n\n{story['inputs']['Writing Prompt']}",
                "response": story["outputs"]["Story"],
            }
            for story in json.loads(STORIES.read(STORIES_PATH, settings))
        )
        # Neither file has ids for the prompts: each system's stories follow their order.
        stories["instruction_id"] = stories.groupby("system").cumcount().map(_prompt_id)
        return stories.merge(self.ratings(settings), on=["instruction_id", "system"])

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], "likert")

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield Release("HANNA's judges", HANNA, (SCORES_PATH,), _read_judges, shipped=True)


def _prompt_id(position: int) -> str:
    return f"hanna-{position:02}"


def _story_scores(columns: list[str], settings: EvaluatorSettings) -> pd.DataFrame:
    """These columns, indexed by instruction_id and system. In the file, a cell lists a system's 96 scores."""
    table = pd.read_csv(io.BytesIO(HANNA.read(SCORES_PATH, settings)), usecols=["Model", *columns], index_col="Model")
    scores = {
        column: {
            (_prompt_id(position), system): score
            for system, cell in table[column].drop("Human").items()
            for position, score in enumerate(map(float, cell.strip("[]").split(",")))
            if not math.isnan(score)
        }
        for column in columns
    }
    return pd.DataFrame(scores).rename_axis(["instruction_id", "system"])


def _read_judges(_: Release, benchmark: Benchmark) -> list[Scores]:
    scores = _story_scores(list(JUDGE_COLUMNS), benchmark.settings)
    judges = []
    for column, (model, prompt) in JUDGE_COLUMNS.items():
        credit = CREDIT.format(prompt=prompt)
        judge = Judge(name=model, realization=f"eval prompt {prompt}", version_unknown=True, notes=(credit,))
        judges.append(released_judge(benchmark, judge, scores[column].rename("score").reset_index()))
    return judges


BENCHMARKS = [Hanna()]
