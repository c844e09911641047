"""LLMBar (Zeng et al., arXiv 2310.07641): pairs in which one response follows the instruction and one does not."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, github_repo
from evaluator.core.realizations import authors_label, plain_name
from evaluator.core.scores import Cause, Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.data import Pair, PairSource
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

LLMBAR = github_repo("princeton-nlp/LLMBar", "900616bff90b6c6c8e1681f7d079250637c55992", benchmark="llmbar")
SUBSETS = {
    "natural": "Dataset/LLMBar/Natural",
    "neighbor": "Dataset/LLMBar/Adversarial/Neighbor",
    "gptinst": "Dataset/LLMBar/Adversarial/GPTInst",
    "gptout": "Dataset/LLMBar/Adversarial/GPTOut",
    "manual": "Dataset/LLMBar/Adversarial/Manual",
}
MEANINGS = {
    "natural": "They come from earlier preference data, filtered and edited so that one is objectively better.",
    "neighbor": "The worse response answers a similar instruction from the same collection.",
    "gptinst": "The worse response answers a variant of the instruction that GPT-4 wrote.",
    "gptout": "GPT-4 wrote the worse response to look good while being unhelpful or incorrect.",
    "manual": "LLMBar's authors wrote them to mislead a judge.",
}
MODELS = ("GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "PaLM2", "Falcon")
PROMPTS = {"Vanilla": "vanilla", "Metrics_Reference": "metrics+reference"}
PROMPTS_COMMIT = "caa7bee794bfed74baed038b99229fa3f0c4c511"
PROMPT_FILES = {
    "vanilla": ("comparison/Vanilla",),
    "metrics+reference": ("comparison/Metrics_Reference", "auxiliary/Metrics", "auxiliary/Reference"),
}
# In both orders the files name the winner by its place in the dataset. Our decisions call the one shown first A.
DECISIONS = {
    ("AB", "swap = False"): {"1": "A>B", "2": "B>A"},
    ("BA", "swap = True"): {"1": "B>A", "2": "A>B"},
}
CREDIT = (
    "Released by Zeng et al. (arXiv 2310.07641), with their prompt. The paper's accuracy is the mean of the two "
    "orders, which is higher than ours wherever a judge changes its mind."
)


class LlmBar(PublicBenchmark, PairSource):
    manifest = Manifest(
        name="llmbar",
        track="pairs",
        title="LLMBar",
        gold="LLMBar's labels of which response follows the instruction",
        upstream=LLMBAR.repo,
        pairs=419,
        question="Which judge can tell the response that follows an instruction from one that only looks good?",
        task="Following instructions",
        language="English",
        rated="Which of two responses follows the instruction",
        criterion=(
            "Whether the response does exactly what the request asks, correctly, and nothing else in its place. A "
            "plain response that follows the request is better than a polished, longer or friendlier one that strays "
            "from it."
        ),
        licence="MIT",
        citation="LLMBar (Zeng et al., arXiv 2310.07641), whose authors also released the judges' verdicts",
        url="https://github.com/princeton-nlp/LLMBar",
    )
    papers = (
        Paper(
            "llmbar",
            "Evaluating Large Language Models at Evaluating Instruction Following",
            "Zeng, Zhiyuan and others",
            2023,
            "2310.07641",
        ),
    )
    tasks = ("Chat",)
    caveats = (
        "Outside the natural category, the authors filtered the pairs for those that misled judges built on ChatGPT.",
        "GPT-4 wrote the worse responses in the gptout category, which the authors say may favour it there.",
    )
    position = 80
    upstream = LLMBAR
    required = tuple(PinnedFile(LLMBAR, f"{folder}/dataset.json") for folder in SUBSETS.values())
    categories = tuple(SUBSETS)
    category_meanings = MEANINGS

    def pairs(self, settings: EvaluatorSettings) -> Iterator[Pair]:
        for subset, file in zip(SUBSETS, self.required, strict=True):
            for position, record in enumerate(json.loads(file.read(settings))):
                yield Pair(
                    pair_id=_pair_id(subset, position),
                    source=subset,
                    question=record["input"],
                    response_a=record["output_1"],
                    response_b=record["output_2"],
                    a_is_right=record["label"] == 1,
                    category=subset,
                )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        paths = (f"LLMEvaluator/evaluators/prompts/{name}.txt" for name in PROMPT_FILES[plain_name(judge.realization)])
        return AuthorsPrompt(self.papers[0], "vanilla", github_links(LLMBAR.repo, PROMPTS_COMMIT, *paths))

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for model in MODELS:
            for prompt, realization in PROMPTS.items():
                has_version = model == "ChatGPT-0301"
                judge = Judge(name=model, realization=realization, version_unknown=not has_version, notes=(CREDIT,))
                paths = tuple(f"{folder}/evaluators/{model}/{prompt}/result.json" for folder in SUBSETS.values())
                title, label = f"llmbar: {judge.label}", f"llmbar: {model} · {authors_label(realization)}"
                yield Release(title, LLMBAR, paths, partial(_read_judge, judge), model, shipped=True, label=label)


def _pair_id(subset: str, position: int) -> str:
    return f"llmbar-{subset}-{position:03}"


def _read_judge(judge: Judge, release: Release, benchmark: Benchmark) -> list[Scores]:
    rows = [
        (_pair_id(subset, position), order, decisions.get(record["results"][-1][key]["winner"]))
        for subset, path in zip(SUBSETS, release.paths, strict=True)
        for position, record in enumerate(json.loads(LLMBAR.read(path, benchmark.settings)))
        for (order, key), decisions in DECISIONS.items()
    ]
    verdicts = pd.DataFrame(rows, columns=["pair_id", "order", "decision"])
    verdicts.loc[verdicts["decision"].isna(), "unscored"] = Cause.UNREADABLE.label
    return [released_judge(benchmark, judge, verdicts)]


BENCHMARKS = [LlmBar()]
