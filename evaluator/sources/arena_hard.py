"""Arena-Hard v0.1, with the judges of JuStRank (Gera et al., arXiv 2412.09569) and Arena-Hard's own."""

from collections.abc import Iterator, Sequence

import numpy as np

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.reported import judge_from_paper
from evaluator.benchmarks.source import ResponseSource
from evaluator.benchmarks.texts import Texts, is_response
from evaluator.core.errors import InputError
from evaluator.core.names import quoted
from evaluator.core.realizations import realization_named
from evaluator.core.scores import Judge, Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import read_table
from evaluator.reading.scores.rows import ReadOptions, spellings
from evaluator.reading.table import Findings, Table
from evaluator.sources.public import (
    METHOD_PAPERS,
    AuthorsPrompt,
    LeftOut,
    Paper,
    PublicBenchmark,
    Release,
    as_in_the_paper,
    github_links,
    reason_of,
)
from evaluator.stats.arrays import Ints

# The sizes are guesses: JuStRank has 1.5 million scores, and others report about 1 GB for Arena-Hard's judgments.
JUSTRANK = Upstream("ibm-research/justrank_judge_scores", "b2863dc58936b7c5d8380c802601c21f26d48d2e", file_mb=10)
SCORES_PATH = "data/test-00000-of-00001.parquet"
ARENA_HARD = Upstream("lmarena-ai/arena-hard-auto", "15f3746e21432264ce9b453999bde4f3c946d2e6", file_mb=4)
ARENA_HARD_FOLDER = "data/arena-hard-v0.1"
OWN_JUDGE = " (Arena-Hard)"
OWN_PROMPT = github_links(
    "lmarena/arena-hard-auto", "7f1b7f5dd6ce53e1f8530220ceb452b7019a8056", "config/judge_config.yaml"
)
JUDGMENTS = f"{ARENA_HARD_FOLDER}/model_judgment"


def _read_judges(_: Release, benchmark: Benchmark) -> list[Scores | LeftOut]:
    table = read_table(JUSTRANK.fetch(SCORES_PATH, benchmark.settings), benchmark.settings)
    table.findings.raise_problems()
    reported = benchmark.reported()
    found: list[Scores | LeftOut] = []
    taken: dict[str, str] = {}  # a label on the board, and the file's name for that judge
    for model, way, rows in _judges_of(Fields(table, Vocabulary())):
        label = quoted(f"{model} · {way}" if way else model)
        try:
            if not model:
                raise InputError(f"Some rows name no judge, the first at {table.where(rows[0])}.")
            scores = as_in_the_paper(_read_rows(benchmark, table, rows), model, reported)
            if scores.judge.label in taken:
                raise InputError(f"It seems to be the same judge as {taken[scores.judge.label]}.")
        except Exception as error:
            found.append(LeftOut(label, reason_of(error)))
        else:
            taken[scores.judge.label] = label
            found.append(scores)
    return found


def _judges_of(fields: Fields) -> Iterator[tuple[str, str, Ints]]:
    """Each model and realization, with its rows."""
    model_codes, models = spellings(fields["judge"])
    way_codes, spelt = spellings(fields["realization"])
    ways, merged = np.unique([realization_named(text) or "" for text in spelt], return_inverse=True)
    keys = model_codes * len(ways) + merged[way_codes]
    for key in np.unique(keys):
        model, way = divmod(int(key), len(ways))
        yield models[model], str(ways[way]), np.flatnonzero(keys == key)


def _read_rows(benchmark: Benchmark, table: Table, rows: Ints) -> Scores:
    own_table = Table(table.take(rows).parts, Findings())
    (scores,) = benchmark.files.read(Fields(own_table, Vocabulary()), ReadOptions(check_range=False))
    return scores


JUSTRANK_SCORES = Release("JuStRank's scores", JUSTRANK, (SCORES_PATH,), _read_judges)


class ArenaHard(PublicBenchmark, ResponseSource):
    manifest = Manifest(
        name="arena-hard",
        track="ranking",
        title="Arena-Hard",
        gold=(
            "Chatbot Arena's ratings for Hard Prompts (English), from human votes, as LMArena published them on "
            "2025-01-28"
        ),
        gold_kind="ratings",
        anchor="gpt-4-0314",
        upstream=ARENA_HARD.repo,
        question="Which judge ranks chat models on hard prompts the way people do?",
        task="Hard chat prompts",
        language="English",
        rated="Which of two chat responses is better, on other prompts than the judges see",
        licence="Apache-2.0",
        citation=(
            "Arena-Hard (Li et al., arXiv 2406.11939); JuStRank (Gera et al., arXiv 2412.09569); votes by Chatbot "
            "Arena's users, published by LMArena"
        ),
        url="https://huggingface.co/datasets/lmarena-ai/arena-hard-auto",
    )
    papers = (
        Paper(
            "arenahard",
            "From Crowdsourced Data to High-Quality Benchmarks: Arena-Hard and BenchBuilder Pipeline",
            "Li, Tianle and others",
            2024,
            "2406.11939",
        ),
        Paper(
            "chatbotarena",
            "Chatbot Arena: An Open Platform for Evaluating LLMs by Human Preference",
            "Chiang, Wei-Lin and others",
            2024,
            "2403.04132",
        ),
    )
    tasks = ("Chat",)
    position = 10
    upstream = ARENA_HARD
    has_tau_limit = True

    def texts(self, systems: Sequence[str], settings: EvaluatorSettings) -> Texts:
        instructions = _by_instruction("question.jsonl", "instruction", settings)
        responses = {
            (item, system): text
            for system in systems
            for item, text in _by_instruction(f"model_answer/{system}.jsonl", "response", settings).items()
            if is_response(text) and item in instructions
        }
        return Texts(instructions, responses)

    def ranked_releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield JUSTRANK_SCORES  # each of Arena-Hard's own judges lacks some of the systems

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        if judge.name.endswith(OWN_JUDGE):
            return AuthorsPrompt(self.papers[0], "anchor", OWN_PROMPT)
        return super().authors_prompt(judge)._replace(paper=METHOD_PAPERS["ranking"])

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        yield from self.ranked_releases(settings)
        by_judge: dict[str, list[str]] = {}
        for path in ARENA_HARD.list_files(JUDGMENTS, settings):
            if path.endswith(".jsonl"):
                by_judge.setdefault(path.split("/")[-2], []).append(path)
        if not by_judge:
            raise InputError(f"There are no files under {ARENA_HARD.repo}/{JUDGMENTS}. Add them to the mirror.")
        for judge, paths in by_judge.items():
            yield Release(f"Arena-Hard's judgments by {judge}", ARENA_HARD, tuple(paths), _read_judgments, judge)


def _by_instruction(path: str, field: str, settings: EvaluatorSettings) -> dict[str, str]:
    file = ARENA_HARD.fetch(f"{ARENA_HARD_FOLDER}/{path}", settings)
    try:
        fields = Fields(read_table(file, settings), Vocabulary())
        fields.table.findings.raise_problems()
        ids, texts = (fields[name].map(str, object) for name in ("instruction_id", field))
    except InputError as error:
        raise InputError(f"{ARENA_HARD.repo}'s {path} cannot be read: {error.problems[0]}") from None
    return dict(zip(ids, texts, strict=True))


def _read_judgments(release: Release, benchmark: Benchmark) -> list[Scores]:
    judges = []
    for scores in release.read_as_score_files(benchmark):
        # Named apart, since the paper has some of the same models with another prompt.
        named = judge_from_paper(scores.judge.name + OWN_JUDGE, "anchor", scores.judge.name)
        judges.append(scores.described(**named.model_dump(exclude={"notes"})))
    return judges


BENCHMARKS = [ArenaHard()]
