"""SummEval (Fabbri et al., arXiv 2007.12626) as Shen et al. split it, with the judges of Calderon et al."""

import json
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import RatedSource, files_of, github_repo
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.sources.public import AuthorsPrompt, Paper, PublicBenchmark, Release, released_judge

SUMMEVAL = github_repo("DAMO-NLP-SG/LLM_summeval", "bd7dde15817a88940c17574973ff03e750356daa", benchmark="summeval")
ALT_TEST = github_repo("nitaytech/AltTest", "18428b1f4f34ac61c4978bc180263b90111e7337", benchmark="summeval")
JUDGES_PATH = "data/summeval/llm_annotations.json"
SYSTEMS = ("M8", "M9", "M10", "M11", "M12", "M13", "M14", "M15", "M17", "M20", "M22", "M23")
CREDIT = "Released by Calderon et al. (arXiv 2501.10970), whose files give no model version or size."


class SummEval(PublicBenchmark, RatedSource):
    """A response's score is the mean of its ratings on `criteria`, for the experts and the judges alike."""

    manifest = Manifest(
        name="summeval",
        track="ranking",
        title="SummEval",
        gold="each system's mean rating from SummEval's three experts",
        gold_kind="scores",
        human_scores="upstream",
        anchor="M15",
        upstream=SUMMEVAL.repo,
        question="Which judge ranks news summarisers the way experts do?",
        task="Summarising news articles",
        language="English",
        rated="Coherence, consistency, fluency and relevance, each from 1 to 5; a response's score is their mean",
        criterion=(
            "The summary's quality, giving equal weight to four things: its sentences fit together as an ordered "
            "whole (coherence); it says nothing that the article does not support (consistency); each sentence is "
            "well formed and easy to read (fluency); it keeps what matters in the article and leaves out the rest "
            "(relevance). Lower case and spaces around punctuation are not faults."
        ),
        licence="MIT",
        citation=(
            "SummEval (Fabbri et al., arXiv 2007.12626), as split by Shen et al.; judges' scores from Calderon et al. "
            "(arXiv 2501.10970)"
        ),
        url="https://github.com/DAMO-NLP-SG/LLM_summeval",
    )
    papers = (
        Paper(
            "summeval",
            "SummEval: Re-evaluating Summarization Evaluation",
            "Fabbri, Alexander R. and others",
            2020,
            "2007.12626",
        ),
        Paper(
            "llmsummeval",
            "Large Language Models are Not Yet Human-Level Evaluators for Abstractive Summarization",
            "Shen, Chenhui and others",
            2023,
            "2305.13091",
        ),
        Paper(
            "alttest",
            "The Alternative Annotator Test for LLM-as-a-Judge: "
            "How to Statistically Justify Replacing Human Annotators with LLMs",
            "Calderon, Nitay and Reichart, Roi and Dror, Rotem",
            2025,
            "2501.10970",
        ),
    )
    tasks: tuple[str, ...] = ("Summaries",)
    position = 20
    upstream = SUMMEVAL
    required = files_of(SUMMEVAL)
    criteria: tuple[str, ...] = ("coherence", "consistency", "fluency", "relevance")
    release_title = "SummEval's judges"
    scoring = "A score is the mean of four ratings from 1 to 5, asked for with their prompts."

    def rated_responses(self, settings: EvaluatorSettings) -> pd.DataFrame:
        records = (json.loads(line) for file in self.required for line in file.read(settings).splitlines())
        return pd.DataFrame(
            {
                "instruction_id": record["id"],
                "system": record["model_id"],
                "instruction": f"Summarise this news article.\n\n{record['text']}",
                "response": record["decoded"],
                "score": fmean(expert[name] for expert in record["expert_annotations"] for name in self.criteria),
            }
            for record in records
        )

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        return AuthorsPrompt(self.papers[2], "likert")

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield Release(self.release_title, ALT_TEST, (JUDGES_PATH,), self._read_judges, shipped=True)

    def _read_judges(self, _: Release, benchmark: Benchmark) -> list[Scores]:
        judges = []
        for name, ratings in json.loads(ALT_TEST.read(JUDGES_PATH, benchmark.settings)).items():
            by_response: dict[tuple[str, str], list[int]] = defaultdict(list)
            for key, rating in ratings.items():
                article, system, criterion = key.split("__")
                if system in SYSTEMS and criterion in self.criteria:  # four more systems have no texts here
                    by_response[article, system].append(rating)
            rows = [(*response, fmean(given)) for response, given in by_response.items()]
            cells = pd.DataFrame(rows, columns=["instruction_id", "system", "score"])
            judge = Judge(name=name, realization="likert", version_unknown=True, notes=(f"{CREDIT} {self.scoring}",))
            judges.append(released_judge(benchmark, judge, cells))
        return judges


class SummEvalConsistency(SummEval):
    manifest = SummEval.manifest.model_copy(
        update={
            "name": "summeval-consistency",
            "title": "SummEval faithfulness",
            "gold": "each system's mean consistency rating from SummEval's three experts",
            "anchor": "M14",
            "upstream": f"{SUMMEVAL.repo}/consistency",
            "question": "Which judge ranks summarisers by faithfulness to the source the way experts do?",
            "task": "Staying faithful to a source",
            "rated": "Consistency, from 1 to 5: whether the article supports every statement of the summary",
            "criterion": (
                "The summary's faithfulness: whether the article supports every statement in it. A wrong name, "
                "number or event counts heavily against it, and so does a claim that the article does not make. "
                "What the summary leaves out does not count, and neither does its style. Lower case and spaces "
                "around punctuation are not faults."
            ),
        }
    )
    tasks = ("RAG and faithfulness", "Summaries")
    position = 21
    criteria = ("consistency",)
    release_title = "SummEval's judges of consistency"
    scoring = "It rated consistency from 1 to 5, with their prompt."


BENCHMARKS = [SummEval(), SummEvalConsistency()]
