"""The ways in which a model can be asked to judge."""

from dataclasses import dataclass
from math import inf

from evaluator.core.names import clean, letters_and_digits

LIKERT_OR_NUMBER = "likert or 1 to 5"  # how the replies to one's own likert template are read


@dataclass(frozen=True)
class Realization:
    low: float = -inf
    high: float = inf
    compares: bool = False  # sees two responses, not one


REALIZATIONS = {
    "numeric": Realization(0, 100),
    "likert": Realization(1, 5),
    "pass_fail": Realization(0, 1),
    "token_probs": Realization(0, 1),
    "reward": Realization(),
    "anchor": Realization(-2, 2, compares=True),
    "vanilla": Realization(compares=True),
    "solve_first": Realization(compares=True),
}
SINGLE_RESPONSE = tuple(name for name, realization in REALIZATIONS.items() if not realization.compares)
PROMPTED = tuple(name for name in REALIZATIONS if name != "reward")  # each is also the name of one of our prompts
_AUTHORS_LABELS = {name: f"authors' {name}" for name in PROMPTED}
_PLAIN_NAMES = {label: name for name, label in _AUTHORS_LABELS.items()}
_SPELLINGS = {letters_and_digits(name): name for name in REALIZATIONS}
_SPELLINGS |= {"tokenprob": "token_probs", "tokenprobabilities": "token_probs", "logprobs": "token_probs"}
_SPELLINGS |= {"numerical": "numeric", "rewardmodel": "reward", "rm": "reward", "anchormodel": "anchor"}
_FINE_TUNED = ("panda_lm", "prometheus_2", "judge_lm", "auto_j", "skywork_critic", "compass_judger", "fine-tuned")
_FAMILIES = dict.fromkeys(_FINE_TUNED, "fine-tuned") | dict.fromkeys(("chat_eval", "multi-agent"), "multi-agent")
_FAMILIES |= {"reward": "reward model", "classifier": "fine-tuned"}


def realization_named(text: str) -> str | None:
    """Our name for a known realization however it is spelt; any other text is kept as a label."""
    return _SPELLINGS.get(letters_and_digits(text), clean(text).lower()) or None


def authors_label(realization: str | None) -> str | None:
    """The label of a paper's row, which must not pass for one of our prompts."""
    return _AUTHORS_LABELS.get(realization or "", realization)


def plain_name(label: str | None) -> str:
    """The reverse of `authors_label`: the realization whose scale the scores have. Empty if there is none."""
    return _PLAIN_NAMES.get(label or "", label or "")


def family(realization: str | None) -> str | None:
    """JudgeBench's grouping of judges."""
    return _FAMILIES.get(realization, "prompted") if realization else None
