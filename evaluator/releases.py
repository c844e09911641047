"""The judges whose scores the papers' authors released, at pinned revisions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.api import read_scores
from evaluator.benchmarks.reported import papers_judge
from evaluator.benchmarks.sources import ARENA_HARD, ARENA_HARD_FOLDER, JUDGEBENCH, JUSTRANK, Upstream
from evaluator.errors import InputError
from evaluator.reading.judges import ReadOptions
from evaluator.results import Result
from evaluator.scores import Judge, Scores
from evaluator.settings import EvaluatorSettings
from evaluator.track import Track

_LLAMA = "meta-llama_Meta-Llama-3.1-{}B-Instruct"
_ON_BOTH = [
    "claude-3-5-sonnet-20240620",
    "claude-3-haiku-20240307",
    "gpt-4o-2024-05-13",
    _LLAMA.format(70),
    _LLAMA.format(8),
]
_ON_GPT_4O = {
    "arena_hard": [
        *_ON_BOTH,
        *("gemini-1.5-flash-001", "gemini-1.5-pro-001", "gpt-4o-mini-2024-07-18", _LLAMA.format(405)),
        *("o1-mini-2024-09-12", "o1-preview-2024-09-12"),
    ],
    "auto_j": ["GAIR_autoj-13b"],
    "chat_eval": ["gpt-4o-2024-05-13"],
    "compass_judger": [f"opencompass_CompassJudger-1-{size}B-Instruct" for size in (1.5, 7, 14, 32)],
    "judge_lm": [f"BAAI_JudgeLM-{size}B-v1.0" for size in (7, 13, 33)],
    "panda_lm": ["WeOpenML_PandaLM-7B-v1"],
    "prometheus_2": [f"prometheus-eval_prometheus-{kind}-v2.0" for kind in ("7b", "8x7b", "bgb-8x7b")],
    "reward_model": [
        "Ray2333_GRM-Gemma-2B-rewardmodel-ft",
        *(f"Skywork_Skywork-Reward-{base}" for base in ("Gemma-2-27B", "Llama-3.1-8B")),
        *(f"internlm_internlm2-{size}b-reward" for size in (7, 20)),
    ],
    "skywork_critic": [f"Skywork_Skywork-Critic-Llama-3.1-{size}B" for size in (8, 70)],
    "vanilla": ["gpt-4o-2024-05-13"],
    "vertext_ai_gen_ai_evaluation": ["None"],
}
_JUDGEBENCH_OUTPUTS = (
    ("judgebench", "gpt-4o-2024-05-13", _ON_GPT_4O),
    ("judgebench-claude", "claude-3-5-sonnet-20240620", {"arena_hard": _ON_BOTH}),
)
_OUTPUT_PATH = "outputs/dataset=judgebench,response_model={},judge_name={},judge_model={}.jsonl"
_INCIDENTAL = {"instruct", "chat", "it", "hf", "reward", "rewardmodel", "model", "rm", "ft", "meta", "v"}
JUDGMENTS = f"{ARENA_HARD_FOLDER}/model_judgment"


@dataclass(frozen=True)
class Release:
    """Files that are read together. `model` names the judge where the files may not."""

    title: str
    benchmark: str
    upstream: Upstream
    paths: tuple[str, ...]
    model: str | None = None
    in_a_paper: bool = True

    def judges(self, track: Track) -> list[Scores]:
        track.fetch()
        files = [self.upstream.fetch(path, track.settings) for path in self.paths]
        judges = read_scores(track, files, ReadOptions(name=self.model, check_range=False))
        if not self.in_a_paper:
            # Named apart, since the paper has some of the same models with another prompt.
            named = papers_judge(f"{self.model} (Arena-Hard)", "anchor", self.model)
            return [scores.described(**named.model_dump(exclude={"notes"})) for scores in judges]
        reported = track.reported()
        return [_as_in_the_paper(scores, self.model or scores.judge.name, reported) for scores in judges]


def pinned_releases() -> list[Release]:
    releases = [Release("JuStRank's scores", "arena-hard", JUSTRANK, ("data/test-00000-of-00001.parquet",))]
    for benchmark, generator, methods in _JUDGEBENCH_OUTPUTS:
        for method, models in methods.items():
            for model in models:
                path = _OUTPUT_PATH.format(generator, method, model)
                name = "Gemini-1.5-pro" if model == "None" else model.rpartition("_")[2]
                releases.append(Release(f"{benchmark}: {name}, {method}", benchmark, JUDGEBENCH, (path,), name))
    return releases


def arena_hard_releases(settings: EvaluatorSettings) -> list[Release]:
    """Arena-Hard's own judgments, one release a judge. Listing them needs the network or the mirror."""
    by_judge: dict[str, list[str]] = {}
    for path in ARENA_HARD.list_files(JUDGMENTS, settings):
        if path.endswith(".jsonl"):
            by_judge.setdefault(path.split("/")[-2], []).append(path)
    if not by_judge:
        raise InputError(f"There are no files under {ARENA_HARD.repo}/{JUDGMENTS}. Add them to the mirror.")
    return [
        Release(f"Arena-Hard's judgments by {judge}", "arena-hard", ARENA_HARD, tuple(paths), judge, in_a_paper=False)
        for judge, paths in by_judge.items()
    ]


def reported_twin(judge: Judge, reported: Sequence[Result]) -> Result | None:
    """The paper's row for the same model and realization. One name may add a date or an incidental word."""

    def parts(model_id: str) -> tuple[set[str], list[str]]:
        undated = re.sub(r"-(\d{4}-\d\d-\d\d|\d{8}|2\d{3})$", "", model_id)
        return set(re.findall(r"[a-z]+", undated)), re.findall(r"\d+", undated)

    same_way = [row for row in reported if row.judge.realization == judge.realization]
    words, numbers = parts(judge.model_id)
    close = []
    for row in same_way:
        if row.judge.model_id == judge.model_id:
            return row
        their_words, their_numbers = parts(row.judge.model_id)
        dates = {found[0] for each in (row.judge, judge) if (found := re.search(r"-2\d{3}[\d-]*$", each.model_id))}
        if numbers == their_numbers and words ^ their_words <= _INCIDENTAL and len(dates) < 2:
            close.append(row)
    return close[0] if len(close) == 1 else None


def _as_in_the_paper(scores: Scores, model: str, reported: Sequence[Result]) -> Scores:
    judge = papers_judge(model, scores.judge.realization, model)
    if twin := reported_twin(judge, reported):
        judge = twin.judge
    return Scores(judge.model_copy(update={"notes": scores.judge.notes}), scores.values, scores.causes)
