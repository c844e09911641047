"""Crupi et al. (arXiv 2507.16587): comments that models wrote for Java methods, rated by developers."""

import io
from collections.abc import Iterator

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

REPO = github_repo(
    "crupig/LLMs-as-a-judge-for-SE-tse_RP", "db33d092130809f10005c53ba9113a6061e4f4ea", benchmark="java-comments"
)
RATINGS = PinnedFile(REPO, "code_summarization_benchmark/CS-benchmark-Java.csv")
CELL = ["instruction_id", "system"]
REALIZATIONS = {"zeroshot": "zero-shot", "zeroshot_instructions": "zero-shot with a rubric"}  # by folder
RUBRIC_PROMPT = github_links(
    REPO.repo,
    "693f15ede97f7c1cd75522f1e1f1efc99583670d",
    "prompts/code_summarization/prompt-judge-code-summarization-zeroshot_instructions.tex",
)
CREDIT = (
    "Released by Crupi et al. (arXiv 2507.16587). With their {} prompt, it rated three criteria from 1 to 5. "
    "Only content adequacy counts here."
)


class JavaComments(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name="java-comments",
        track="ranking",
        title="Java comments",
        gold="each model's mean rating from three developers",
        gold_kind="scores",
        human_scores="upstream",
        anchor="CodeLlama-34b-Instruct-hf",
        upstream=f"{REPO.repo}/java",
        question="Which judge can tell whether a comment describes its code?",
        task="Documenting Java methods",
        language="English",
        rated="Content adequacy, from 1 to 5: how correctly and fully the comment describes the method",
        criterion=(
            "How correctly and fully the comment describes the method. The best comment is right, covers the special "
            "cases, and tells more than the signature does. One that only restates the signature is middling, and "
            "one that is wrong or omits much of the method is poor. Its length and style do not count."
        ),
        licence="None stated",
        citation="Crupi et al. (arXiv 2507.16587), who also released the judges' ratings",
        url=f"https://github.com/{REPO.repo}",
    )
    papers = (
        Paper(
            "crupi",
            "On the Effectiveness of LLM-as-a-judge for Code Generation and Summarization",
            "Crupi, Giuseppe and others",
            2025,
            "2507.16587",
        ),
    )
    tasks = ("Code",)
    caveats = (
        "The five released judges also wrote the comments, so each rated its own among the others.",
        "It tests the judging of comments, and not of whether code is correct.",
    )
    position = 18
    upstream = REPO
    required = unlicensed_texts = (RATINGS,)

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        table = _comments(RATINGS, settings)
        return table[CELL].assign(
            instruction="Write a comment that documents this Java method.\n\n" + table["target"],
            response=table["summary_postprocessed"],
            score=table[["CA_1", "CA_2", "CA_3"]].astype(float).mean(axis=1),
        )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        has_rubric = judge.realization == REALIZATIONS["zeroshot_instructions"]
        return AuthorsPrompt(self.papers[0], "likert", RUBRIC_PROMPT if has_rubric else ())

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for _, path in files_of(REPO, "data/code_summarization/results/java/"):
            judge = _judge(path)
            yield Release(judge.label, REPO, (path,), _read_judge, model=judge.name, shipped=True)


def _comments(file: PinnedFile, settings: EvaluatorSettings) -> pd.DataFrame:
    """A file's rows, without people's own comments."""
    table = pd.read_csv(io.BytesIO(file.read(settings)), dtype=str, keep_default_na=False)
    table = table.rename(columns={"target_id": "instruction_id", "generated_by": "system"})
    return table[table["system"] != "human_written"]


def _judge(path: str) -> Judge:
    *_, prompt, file = path.split("/")
    model = file.removesuffix("_CCF_clean.csv")
    return Judge(
        name=model,
        realization=REALIZATIONS[prompt],
        version_unknown=model.startswith("gpt"),
        notes=(CREDIT.format(prompt),),
    )


def _read_judge(release: Release, benchmark: Benchmark) -> list[Scores]:
    (path,) = release.paths
    judge, table = _judge(path), _comments(PinnedFile(REPO, path), benchmark.settings)
    ratings = pd.to_numeric(table[f"{judge.name}_CA"], errors="coerce")  # a dash marks a reply without one
    return [released_judge(benchmark, judge, table[CELL].assign(score=ratings.where(ratings.between(1, 5))))]


BENCHMARKS = [JavaComments()]
