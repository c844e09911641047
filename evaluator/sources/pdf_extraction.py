"""Tables and formulas that parsers extracted from PDFs (Horn and Keuper, arXiv 2603.18652 and 2512.09874)."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile, RatedSource, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, github_links, released_judge

TABLES = github_repo("phorn1/table-metric-study", "c0422367987093459bd8eb765ddfb6b633634eca", benchmark="pdf-tables")
FORMULAS = github_repo(
    "phorn1/formula-metric-study", "872146acd29c8434d340a29f7d4d337c7ce088d4", benchmark="pdf-formulas"
)
AUTHORS = "Horn, Pius and Keuper, Janis"
REQUEST = "Extract this {} from a PDF. The page was typeset from the following LaTeX:\n\n{}"
CREDIT = "Released by Horn and Keuper (arXiv {}). With their prompt, it saw the original and scored from 0 to 10."


class Extraction(NamedTuple):
    instruction_id: str
    system: str
    instruction: str
    response: str
    score: float
    llm_scores: list[dict[str, Any]]


class PdfExtraction(PublicBenchmark, RatedSource):
    """Each study keeps its texts, people's ratings and its judges' scores in one file."""

    tasks = ("Documents",)
    prompt_commit: str

    @abstractmethod
    def _extractions(self, records: list[dict[str, Any]]) -> Iterator[Extraction]: ...

    def _read(self, settings: EvaluatorSettings) -> list[Extraction]:
        return list(self._extractions(json.loads(self.required[0].read(settings))))

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        return pd.DataFrame(self._read(settings)).drop(columns="llm_scores")

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(
            self.papers[0], "numeric", github_links(self.upstream.repo, self.prompt_commit, "compute_llm_scores.py")
        )

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        paths = (self.required[0].path,)
        yield Release(f"The judges of {self.manifest.title}", self.upstream, paths, self._read_judges, shipped=True)

    def _read_judges(self, _: Release, benchmark: Benchmark) -> list[Scores]:
        by_model: dict[str, list[tuple[str, str, float]]] = {}
        for each in self._read(benchmark.settings):
            for given in each.llm_scores:
                by_model.setdefault(given["judge_model"], []).append((each.instruction_id, each.system, given["score"]))
        credit = CREDIT.format(self.papers[0].arxiv)
        return [
            released_judge(
                benchmark,
                Judge(name=model.rpartition("/")[2], realization="0 to 10", model=model, notes=(credit,)),
                pd.DataFrame(rows, columns=["instruction_id", "system", "score"]),
            )
            for model, rows in sorted(by_model.items())
        ]


class PdfTables(PdfExtraction):
    manifest = Manifest(
        name="pdf-tables",
        track="ranking",
        title="PDF tables",
        gold="each parser's mean rating from three people",
        gold_kind="scores",
        human_scores="upstream",
        anchor="mathpix",
        upstream=TABLES.repo,
        question="Which judge can tell whether a table was extracted correctly from a PDF?",
        task="Extracting tables from documents",
        language="English",
        rated="How well the extraction keeps the table's content and structure, from 0 to 10",
        criterion=(
            "How well the response keeps the content and structure of the table in the request. Every value and "
            "header should be there and correct, and each value should clearly belong to its row and column. The "
            "format, such as Markdown, HTML or LaTeX, does not count, and neither does styling."
        ),
        licence="None stated, so its texts are not served here",
        citation="Horn and Keuper (arXiv 2603.18652), who also released the judges' scores",
        url="https://github.com/phorn1/table-metric-study",
    )
    papers = (
        Paper(
            "pdftables",
            "Benchmarking PDF Parsers on Table Extraction with LLM-based Semantic Evaluation",
            AUTHORS,
            2026,
            "2603.18652",
        ),
    )
    caveats = (
        "The raters saw Claude Opus's list of errors, which may flatter that judge.",
        "The 42 blank extractions are left out, as the authors do, so some parsers are rated on fewer than 38 tables.",
    )
    position = 16
    upstream = TABLES
    prompt_commit = "bebfc863e5aac2c3fb9bcf3f5cf702cc5b1c1b8e"
    required = unlicensed_texts = (PinnedFile(TABLES, "all_tables.json"),)

    def _extractions(self, records: list[dict[str, Any]]) -> Iterator[Extraction]:
        for table in records:
            request = REQUEST.format("table", table["gt_table"])
            for each in table["extractions"]:
                if (text := each["extracted_table"]).strip():
                    score = fmean(each["human_scores"])
                    yield Extraction(
                        f"table-{table['gt_id']}", each["parser"], request, text, score, each["llm_scores"]
                    )


class PdfFormulas(PdfExtraction):
    manifest = Manifest(
        name="pdf-formulas",
        track="ranking",
        title="PDF formulas",
        gold="each formula's mean rating from three people",
        gold_kind="scores",
        human_scores="upstream",
        upstream=FORMULAS.repo,
        question="Which judge can tell whether a formula was extracted correctly from a PDF?",
        task="Extracting formulas from documents",
        language="English",
        rated="How well the extraction matches the original formula, from 0 to 10",
        criterion=(
            "Whether the response is the formula in the request: correct, complete and with the same mathematical "
            "meaning. Different LaTeX for the same formula, spacing and delimiters do not count."
        ),
        licence="MIT",
        citation="Horn and Keuper (arXiv 2512.09874), who also released the judges' scores",
        url="https://github.com/phorn1/formula-metric-study",
    )
    papers = (
        Paper(
            "pdfformulas",
            "Benchmarking Document Parsers on Mathematical Formula Extraction from PDFs",
            AUTHORS,
            2025,
            "2512.09874",
        ),
    )
    caveats = (
        "The source does not say which parser extracted each formula, so this shows how well a judge rates single "
        "formulas, and not how it ranks parsers.",
        "The three ratings of a formula come from a pool of 30 people, whose agreement the authors give as a "
        "Krippendorff's alpha of 0.72.",
    )
    position = 17
    upstream = FORMULAS
    prompt_commit = "6077b1d0c2bdb3da0d53c79e448d88d9289c36aa"
    required = (PinnedFile(FORMULAS, "all_formulas.json"),)

    def _extractions(self, records: list[dict[str, Any]]) -> Iterator[Extraction]:
        for position, each in enumerate(records):
            request, score = REQUEST.format("formula", each["gt_formula"]), fmean(each["human_study_scores"])
            yield Extraction(
                f"formula-{position:03}", "parser", request, each["extracted_formula"], score, each["llm_scores"]
            )


BENCHMARKS = [PdfTables(), PdfFormulas()]
