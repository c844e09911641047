"""NQ301 (Kamalloo et al., arXiv 2305.06984): short answers to Natural Questions, which people accepted or not."""

import io
import json
import math
import re
import string
import unicodedata
from collections.abc import Iterator

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, released_judge

OPEN_QA = github_repo("ehsk/OpenQA-eval", "8b9317d0f0c92b52e1c71c0168dff74b5f76a5f4", benchmark="nq301")
VERDICTS_PATH = "data/NQ301_{}.tsv"
OUTPUTS = files_of(OPEN_QA, "data/model_outputs/")
CREDIT = "Released by Kamalloo et al. (arXiv 2305.06984). It saw the reference answers, and said yes or no."
JUDGES = {
    "gpt-4": Judge(name="GPT-4", realization="yes or no", version_unknown=True, notes=(CREDIT,)),
    "BEM": Judge(name="BEM", realization="classifier", notes=(CREDIT,)),
}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Nq301(PublicBenchmark, RatedSource):
    manifest = Manifest(
        name="nq301",
        track="ranking",
        title="NQ301 short answers",
        gold="the share of each system's answers that NQ301's annotators accepted",
        gold_kind="scores",
        human_scores="upstream",
        pass_fail=True,
        anchor="text-davinci-003_zeroshot",
        upstream=OPEN_QA.repo,
        question="Which judge ranks question answering systems the way people do?",
        task="Answering factual questions",
        language="English",
        rated="Whether each answer is acceptable: yes or no",
        criterion=(
            "Whether the response answers the question correctly. The reference lists accepted answers, one on each "
            "line, but it may be incomplete. A response is also correct if it means the same in other words, or gives "
            "another true answer. Its length, wording and letter case do not count."
        ),
        licence="MIT",
        citation="NQ301 (Kamalloo et al., arXiv 2305.06984), whose authors also released the judges' verdicts",
        url="https://github.com/ehsk/OpenQA-eval",
    )
    papers = (
        Paper(
            "nq301",
            "Evaluating Open-Domain Question Answering in the Era of Large Language Models",
            "Kamalloo, Ehsan and others",
            2023,
            "2305.06984",
        ),
    )
    tasks = ("Question answering",)
    position = 60
    upstream = OPEN_QA
    required = (*files_of(OPEN_QA, VERDICTS_PATH.format("human")), *OUTPUTS)
    fields = ("reference",)

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        verdicts = _verdicts("human", settings)
        questions = dict.fromkeys(question for question, _ in verdicts)
        ids = {question: f"nq301-{number:03}" for number, question in enumerate(questions, 1)}
        rows = []
        for file in OUTPUTS:
            system = file.path.rpartition("/")[2].partition("_")[2].removesuffix(".jsonl")
            for output in map(json.loads, file.read(settings).splitlines()):
                if (question := _normalised(output["question"])) not in ids:
                    continue
                answer = output["prediction"][0] if isinstance(output["prediction"], list) else output["prediction"]
                score = verdicts.get((question, _normalised(answer)))
                rows.append((ids[question], system, output["question"], answer, "\n".join(output["answer"]), score))
        cells = pd.DataFrame(
            rows, columns=["instruction_id", "system", "instruction", "response", "reference", "score"]
        )
        # The files spell a few questions and references differently, and a judge should see one of each.
        shown = cells.groupby("instruction_id")[["instruction", "reference"]].transform("first")
        rated_systems = cells.groupby("instruction_id")["score"].transform("count")
        return cells.assign(**shown)[rated_systems == len(OUTPUTS)]

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], None if judge.realization == "classifier" else "pass_fail")

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        paths = tuple(map(VERDICTS_PATH.format, JUDGES))
        yield Release("NQ301's judges", OPEN_QA, paths, self._read_judges, shipped=True)

    def _read_judges(self, _: Release, benchmark: Benchmark) -> list[Scores]:
        cells = self.rated_responses(benchmark.settings)
        keys = list(zip(cells["instruction"].map(_normalised), cells["response"].map(_normalised), strict=True))
        judges = []
        for file, judge in JUDGES.items():
            verdicts = _verdicts(file, benchmark.settings)
            scores = cells[["instruction_id", "system"]].assign(score=[verdicts.get(key, math.nan) for key in keys])
            judges.append(released_judge(benchmark, judge, scores))
        return judges


def _normalised(text: str) -> str:
    """The form in which the authors matched answers: without case, ASCII punctuation, articles or extra space."""
    words = unicodedata.normalize("NFD", text).lower().translate(_NO_PUNCTUATION)
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", words).split())


def _verdicts(who: str, settings: EvaluatorSettings) -> dict[tuple[str, str], float]:
    """1 or 0, by normalised question and answer. Where an answer was judged twice, the first verdict counts."""
    content = io.BytesIO(OPEN_QA.read(VERDICTS_PATH.format(who), settings))
    table = pd.read_csv(content, sep="\t", dtype=str, keep_default_na=False)
    verdicts: dict[tuple[str, str], float] = {}
    for question, answer, verdict in table[["Question", "Model answer", "Acceptable?"]].to_numpy():
        if verdict in ("Yes", "No"):
            verdicts.setdefault((_normalised(question), _normalised(answer)), float(verdict == "Yes"))
    return verdicts


BENCHMARKS = [Nq301()]
