"""JudgeBench (Tan et al., arXiv 2410.12784): two sets of pairs, and its judges' outputs."""

from collections.abc import Iterator

from evaluator.benchmarks.downloads import Upstream
from evaluator.benchmarks.folder import Manifest
from evaluator.benchmarks.source import PinnedFile
from evaluator.core.realizations import authors_label, plain_name
from evaluator.core.scores import Judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.pairs.data import SOURCE_PREFIXES, Pair, PairSource
from evaluator.sources.public import (
    METHOD_PAPERS,
    AuthorsPrompt,
    PublicBenchmark,
    Release,
    github_links,
    read_judges_of_paper,
)

_GPT_4O, _CLAUDE = "gpt-4o-2024-05-13", "claude-3-5-sonnet-20240620"
_PAIRS_PATH = "data/dataset=judgebench,response_model={}.jsonl"
_OUTPUT_PATH = "outputs/dataset=judgebench,response_model={},judge_name={},judge_model={}.jsonl"
JUDGEBENCH = Upstream(
    "ScalerLab/JudgeBench",
    "e2c52c284e735e139b3daa61c206ee208f36c461",
    on_hub=False,
    file_mb=3,  # five of its 38 outputs take 2.1 to 3.9 MB
    checksums={
        _PAIRS_PATH.format(_GPT_4O): "d5106306b38dead1b2e964ecf5534a3e7b2fc4b8d3b8da327599edfcebd76042",
        _PAIRS_PATH.format(_CLAUDE): "3b70504588e400613bf5744a20a345da8701b7150be9a30c9db0e6f3d7b70a62",
    },
)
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
_TEMPLATES_COMMIT = "12a499c5c29f06940d259b49250fca627d2a0ee5"
_TEMPLATES = {
    "arena_hard": ("arena_hard_judge_system", "arena_hard_judge_prompt"),
    "auto_j": ("autoj_prompt",),
    "judge_lm": ("judgelm_prompt",),
    "panda_lm": ("pandalm_prompt",),
    "prometheus_2": ("prometheus2_prompt",),
    "skywork_critic": ("skywork_critic_prompt",),
    "vanilla": ("vanilla_prompt",),
}
_COMPASS_PROMPT = github_links(
    JUDGEBENCH.repo, "d8740a811eb8c64a37eb22a1f3c80ff194ec284d", "utils/templates/compass_judger_prompt.jinja2"
)
_SHIPPED = (
    "o1-mini-2024-09-12",
    "Ray2333_GRM-Gemma-2B-rewardmodel-ft",
    "Skywork_Skywork-Reward-Gemma-2-27B",
    "Skywork_Skywork-Reward-Llama-3.1-8B",
    "internlm_internlm2-20b-reward",
)


class JudgeBench(PublicBenchmark, PairSource):
    """The pairs that `generator` wrote. `judges` lists the models that judged them, by method."""

    papers = (METHOD_PAPERS["pairs"],)
    tasks = ("Question answering",)
    upstream = JUDGEBENCH
    categories = tuple(SOURCE_PREFIXES)

    def __init__(self, manifest: Manifest, position: int, generator: str, judges: dict[str, list[str]]) -> None:
        self.manifest, self.position = manifest, position
        self._path = _PAIRS_PATH.format(generator)
        self.required = self.unlicensed_texts = (PinnedFile(JUDGEBENCH, self._path),)
        self._generator, self._judges = generator, judges

    def pairs(self, settings: EvaluatorSettings) -> Iterator[Pair]:
        return map(Pair.from_json, JUDGEBENCH.read(self._path, settings).splitlines())

    def authors_prompt(self, judge: Judge) -> AuthorsPrompt:
        method = plain_name(judge.realization)
        paths = (f"utils/templates/{name}.jinja2" for name in _TEMPLATES.get(method, ()))
        links = github_links(JUDGEBENCH.repo, _TEMPLATES_COMMIT, *paths)
        nearest = {"reward": "reward", "arena_hard": "solve_first"}.get(method, "vanilla")
        return AuthorsPrompt(self.papers[0], nearest, _COMPASS_PROMPT if method == "compass_judger" else links)

    def releases(self, settings: EvaluatorSettings) -> Iterator[Release]:
        for method, models in self._judges.items():
            for model in models:
                path = _OUTPUT_PATH.format(self._generator, method, model)
                name = "Gemini-1.5-pro" if model == "None" else model.rpartition("_")[2]
                title, label = (f"{self.name}: {name}, {each}" for each in (method, authors_label(method)))
                yield Release(
                    title, JUDGEBENCH, (path,), read_judges_of_paper, name, shipped=model in _SHIPPED, label=label
                )


GPT_4O_PAIRS = Manifest(
    name="judgebench",
    track="pairs",
    title="JudgeBench",
    gold="JudgeBench's labels of which GPT-4o response is correct",
    upstream=_PAIRS_PATH.format(_GPT_4O),
    checksum=JUDGEBENCH.checksums[_PAIRS_PATH.format(_GPT_4O)],
    pairs=350,
    question="Which judge can tell a right GPT-4o answer from a wrong one?",
    task="Knowledge, reasoning, maths and coding questions",
    language="English",
    rated="Nothing: each response was checked against the question's known answer",
    licence="None stated, so its texts are not served here",
    citation="JudgeBench (Tan et al., arXiv 2410.12784)",
    url="https://github.com/ScalerLab/JudgeBench",
)
CLAUDE_PAIRS = GPT_4O_PAIRS.model_copy(
    update={
        "name": "judgebench-claude",
        "title": "JudgeBench (Claude)",
        "gold": "JudgeBench's labels of which Claude 3.5 Sonnet response is correct",
        "upstream": _PAIRS_PATH.format(_CLAUDE),
        "checksum": JUDGEBENCH.checksums[_PAIRS_PATH.format(_CLAUDE)],
        "pairs": 270,
        "question": "Which judge can tell a right Claude answer from a wrong one?",
    }
)
BENCHMARKS = [
    JudgeBench(GPT_4O_PAIRS, 90, _GPT_4O, _ON_GPT_4O),
    JudgeBench(CLAUDE_PAIRS, 91, _CLAUDE, {"arena_hard": _ON_BOTH}),
]
