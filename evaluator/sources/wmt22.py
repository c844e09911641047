"""WMT22's English to German translations, with three professional MQM ratings and the judges of two papers."""

import collections
import io
import pickle
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

NAME = "wmt22-en-de"
RATINGS = github_repo("SapienzaNLP/human-parity-mt-eval", "542fafa2a69d4434413a6cc53bacca6956382da5", benchmark=NAME)
TEXTS = github_repo("Coldmist-Lu/ErrorAnalysis_Prompt", "871db5d0319f3700611c3af8db20582653ed7b2d", benchmark=NAME)
GEMBA = github_repo("MicrosoftTranslator/GEMBA", "a7a7eff8e46998447c6cbf09d06affc8f1b99ab4", benchmark=NAME)
MQM_APE = github_repo("Coldmist-Lu/MQM_APE", "945d1a647204e4c9cdd689c57663517891446969", benchmark=NAME)
ENGLISH_PATH = "EAPrompt/wmt22/wmt22.ende.src.en"
GERMAN_PATH = "EAPrompt/wmt22/wmt22.ende.sys.de/wmt22.ende.{}.de"
LEFT_OUT = ["refA", "refB", "chrf_bestmbr"]  # two human references, and a system whose texts the source lacks

# Each judge's name here, by its name in the files.
GEMBA_MODELS = {
    "Dav2": "text-davinci-002",
    "Dav3": "text-davinci-003",
    "Chat": "ChatGPT",
    "Turbo": "GPT-3.5-Turbo",
    "GPT4": "GPT-4",
}
MQM_APE_MODELS = {
    "llama2-7b-trans": "llama2-7b-trans",
    "llama3-8b-inst": "Llama-3-8B-Instruct",
    "llama3-70b-inst": "Llama-3-70B-Instruct",
    "mixtral-8x7b-inst": "Mixtral-8x7B-Instruct",
    "mixtral-8x22b-inst": "Mixtral-8x22B-Instruct",
    "qwen15-14b-chat": "Qwen1.5-14B-Chat",
    "qwen15-72b-chat": "Qwen1.5-72B-Chat",
    "tower-7b-inst": "TowerInstruct-7B",
    "tower-13b-inst": "TowerInstruct-13B",
    "xtower-13b": "xTower-13B",
}
MQM_APE_PROMPTS = {"MQM": "gemba-mqm", "MQMPE": "mqm-ape"}
GEMBA_PROMPT = github_links(GEMBA.repo, "0fdcd8d820f0dabd7b333c6c3a46cadb22758db3", "gemba/prompt.py")
MQM_APE_PROMPT = github_links(
    MQM_APE.repo, "544de2f2cf7ad3564b880d8ef6ff46b64cb7e8e8", "MQM_APE/prompts/prompt_contexts.py"
)
CREDIT = "Released by {authors} as {file}, with their prompt. It saw no reference translation."


class Wmt22(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name=NAME,
        track="ranking",
        title="WMT22 German",
        gold="each system's mean MQM score from three professional raters",
        gold_kind="scores",
        human_scores="upstream",
        anchor="Online-A",
        upstream=f"{RATINGS.repo}/en-de",
        question="Which judge ranks English to German translators the way professionals do?",
        task="Translating",
        language="German",
        rated="The errors in each translation, weighted by severity (MQM); 0 is flawless, and lower is worse",
        criterion=(
            "The translation's quality, as a professional translator would mark its errors. An error that changes, "
            "drops or adds meaning counts most, and so does text left untranslated. Wrong grammar, spelling, "
            "terminology or register counts less, and a slip of punctuation very little. A translation without errors "
            "deserves the highest mark, whatever its wording."
        ),
        licence="CC BY-NC-SA 4.0 for the ratings; none is stated for the texts, so they are not served here",
        citation=(
            "WMT22's systems and MQM ratings, as published in SapienzaNLP/human-parity-mt-eval; judges' scores from "
            "GEMBA (Kocmi and Federmann, arXiv 2302.14520; CC BY-SA 4.0) and MQM-APE (Lu et al., arXiv 2409.14335)"
        ),
        url="https://github.com/SapienzaNLP/human-parity-mt-eval",
    )
    papers = (
        Paper(
            "mthumanparity",
            "Has Machine Translation Evaluation Achieved Human Parity? The Human Reference and the Limits of Progress",
            "Proietti, Lorenzo and Perrella, Stefano and Navigli, Roberto",
            2025,
            "2506.19571",
        ),
        Paper(
            "gemba",
            "Large Language Models Are State-of-the-Art Evaluators of Translation Quality",
            "Kocmi, Tom and Federmann, Christian",
            2023,
            "2302.14520",
        ),
        Paper(
            "mqmape",
            "MQM-APE: Toward High-Quality Error Annotation Predictors with Automatic Post-Editing in LLM Translation "
            "Evaluators",
            "Lu, Qingyu and others",
            2024,
            "2409.14335",
        ),
    )
    tasks = ("Translation",)
    position = 50
    upstream = RATINGS
    required = files_of(RATINGS)
    unlicensed_texts = files_of(TEXTS)

    def ratings(self, settings: EvaluatorSettings) -> pd.DataFrame:
        raters = [pd.DataFrame(_PlainUnpickler(io.BytesIO(file.read(settings))).load()) for file in self.required]
        total = raters[0].astype(float) + raters[1].astype(float) + raters[2].astype(float)
        means = total.drop(columns=LEFT_OUT).dropna() / len(raters)  # only the lines that all three rated
        cells = means.rename_axis("line").reset_index().melt("line", var_name="system", value_name="score")
        return cells.assign(instruction_id=cells["line"].map(_line_id))

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        cells = self.ratings(settings)
        english = _lines(TEXTS, ENGLISH_PATH, settings)
        german = {system: _lines(TEXTS, GERMAN_PATH.format(system), settings) for system in cells["system"].unique()}
        return cells.drop(columns="line").assign(
            instruction=[f"Translate this English text into German.\n\n{english[line]}" for line in cells["line"]],
            response=[german[system][line] for system, line in zip(cells["system"], cells["line"], strict=True)],
        )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        _, gemba, mqm_ape = self.papers
        if judge.realization in MQM_APE_PROMPTS.values():
            return AuthorsPrompt(mqm_ape, "numeric", MQM_APE_PROMPT)
        has_five_grades = judge.realization in ("gemba-stars", "gemba-classes")
        return AuthorsPrompt(gemba, "likert" if has_five_grades else "numeric", GEMBA_PROMPT)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for upstream, path in (*files_of(GEMBA), *files_of(MQM_APE)):
            judge = _judge_of(path.rpartition("/")[2].removesuffix("-src.seg.score"))
            read = partial(_read_judge, judge)
            yield Release(f"{NAME}: {judge.label}", upstream, (path,), read, judge.name, shipped=True)


class _PlainUnpickler(pickle.Unpickler):
    """A pickle can name any code to run, so this one allows only the two containers that the ratings use."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {("builtins", "list"): list, ("collections", "defaultdict"): collections.defaultdict}
        if (module, name) not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return allowed[module, name]


def _line_id(line: int) -> str:
    return f"wmt22-{line:04}"


def _lines(upstream: Upstream, path: str, settings: EvaluatorSettings) -> list[str]:
    # Not splitlines, which also breaks at characters that occur inside a sentence.
    return upstream.read(path, settings).decode().removesuffix("\n").split("\n")


def _judge_of(file: str) -> Judge:
    """Files are named GEMBA-MODEL-PROMPT, or PROMPT-Original-MODEL."""
    first, second, third = file.split("-", 2)
    if first == "GEMBA":
        return Judge(
            name=GEMBA_MODELS[second],
            realization=f"gemba-{third.lower()}",
            version_unknown=not second.startswith("Dav"),
            notes=(CREDIT.format(authors="Kocmi and Federmann (arXiv 2302.14520)", file=file),),
        )
    credit = CREDIT.format(authors="Lu et al. (arXiv 2409.14335)", file=file)
    return Judge(name=MQM_APE_MODELS[third], realization=MQM_APE_PROMPTS[first], notes=(credit,))


def _read_judge(judge: Judge, release: Release, benchmark: Benchmark) -> list[Scores]:
    lines = _lines(release.upstream, release.paths[0], benchmark.settings)
    cells = pd.DataFrame([line.split("\t") for line in lines], columns=["system", "score"])
    cells["instruction_id"] = cells.groupby("system").cumcount().map(_line_id)
    rated = cells["instruction_id"].isin(benchmark.items) & ~cells["system"].isin(LEFT_OUT)
    return [released_judge(benchmark, judge, cells[rated].astype({"score": float}))]


BENCHMARKS = [Wmt22()]
