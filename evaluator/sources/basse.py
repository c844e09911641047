"""BASSE (Barnes et al., arXiv 2503.17039): the coherence of news summaries in Spanish and in Basque."""

import io
import json
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

REPO = "hitz-zentroa/summarization"
REVISION = "7e95b6fb42da56859fea61c17bd6528c6fcae8b3"
PROMPT = github_links(REPO, REVISION, "src/02_apply_llm_as_a_judge.py", "assets/rubrics.json")
JUDGES = ("gpt-4o", "gpt-4o-mini", "Qwen2.5-7B-Instruct", "prometheus", "prometheus-8-7b", "selene")
# What the released names say for certain. The others do not give a version.
KNOWN_MODELS = {"Qwen2.5-7B-Instruct": {"size": 7.0, "open_weights": True}}
CREDIT = (
    "Released by Barnes et al. (arXiv 2503.17039). It rated coherence from 1 to 5 with their prompt, "
    "and also saw reference summaries, which a run here does not."
)


class Basse(PublicBenchmark, RatedSource):
    papers = (
        Paper(
            "basse",
            "Summarization Metrics for Spanish and Basque: Do Automatic Scores and LLM-Judges Correlate with Humans?",
            "Barnes, Jeremy and Perez, Naiara and Bonet-Jover, Alba and Altuna, Begoña",
            2025,
            "2503.17039",
        ),
    )
    tasks = ("Summaries",)

    def __init__(self, manifest: Manifest, position: int) -> None:
        self.manifest, self.position = manifest, position
        self._language, code = manifest.language, manifest.name.removeprefix("basse-")
        self._data_path = f"data/{code}/BASSE.{code}.jsonl"
        self._judge_paths = {judge: f"pred/judges/{code}/{judge}/Coherence.csv" for judge in JUDGES}
        self.upstream = github_repo(REPO, REVISION, benchmark=self.name)
        self.required = (PinnedFile(self.upstream, self._data_path),)

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "instruction_id": article["idx"],
                "system": system,
                "instruction": f"Summarise this news article in {self._language}.\n\n{article['original_document']}",
                "response": summary["summ"],
                "score": fmean(summary["anns"]["Coherence"]),
            }
            for article in self._articles(settings)
            for system, summary in article["model_summaries"].items()
            if system != "subhead" and not system.startswith("human-")  # no judge scored these
        )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[0], "likert", PROMPT)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        paths = tuple(self._judge_paths.values())
        yield Release(f"BASSE's judges in {self._language}", self.upstream, paths, self._read_judges, shipped=True)

    def _articles(self, settings: EvaluatorSettings) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.upstream.read(self._data_path, settings).splitlines()]

    def _read_judges(self, _: Release, benchmark: Benchmark) -> list[Scores]:
        ids = [article["idx"] for article in self._articles(benchmark.settings)]
        judges = []
        for name, path in self._judge_paths.items():
            rows = pd.read_csv(io.BytesIO(self.upstream.read(path, benchmark.settings)))
            # The files have no ids: each system's rows follow the order of the articles.
            articles = [ids[position] for position in rows.groupby("model").cumcount()]
            cells = pd.DataFrame({"instruction_id": articles, "system": rows["model"], "score": rows["score"]})
            judge = Judge(name=name, realization="likert", version_unknown=name not in KNOWN_MODELS, notes=(CREDIT,))
            judges.append(released_judge(benchmark, judge.model_copy(update=KNOWN_MODELS.get(name)), cells))
        return judges


SPANISH = Manifest(
    name="basse-es",
    track="ranking",
    title="BASSE Spanish",
    gold="each system's mean coherence rating from BASSE's annotators",
    gold_kind="scores",
    human_scores="upstream",
    anchor="reka-tldr",
    upstream=f"{REPO}/es",
    question="Which judge ranks Spanish summarisers by coherence the way people do?",
    task="Summarising news articles",
    language="Spanish",
    rated=("Coherence, from 1 to 5: explicit links between sentences count for a summary, and bullet lists against it"),
    criterion=(
        "The summary's coherence: whether it reads as one connected text, in which each sentence follows from the "
        "last. Explicit links between sentences, such as words for time, cause and contrast, count in its favour. "
        "A bullet list, or a string of unconnected statements, counts against it. Accuracy and coverage do not "
        "count."
    ),
    licence="CC BY-NC-SA 4.0",
    citation="BASSE (Barnes et al., arXiv 2503.17039), whose authors also released the judges' scores",
    url="https://github.com/hitz-zentroa/summarization",
)
BASQUE = SPANISH.model_copy(
    update={
        "name": "basse-eu",
        "title": "BASSE Basque",
        "anchor": "llama3-core",
        "upstream": f"{REPO}/eu",
        "question": "Which judge ranks Basque summarisers by coherence the way people do?",
        "language": "Basque",
    }
)
BENCHMARKS = [Basse(SPANISH, 30), Basse(BASQUE, 31)]
