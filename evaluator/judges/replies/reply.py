"""A judge's reply, and the part of it that can hold a verdict: after the reasoning, and outside code.

A reply may hold anything, so no pattern here or in `verdicts` may rescan a run of characters. bench.replies checks it.
"""

import html
import re
import textwrap
import unicodedata
from typing import NamedTuple

from evaluator.core.names import normalized
from evaluator.core.scores import Cause
from evaluator.judges.prices import Billing, Charge

_TAGS = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_REASONING_START = re.compile(
    rf"<{_TAGS}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel(?:\|>analysis|>thought)"
    r"|(?-i:\A\s*analysis(?=[A-Z]))",
    re.IGNORECASE,
)
_REASONING_END = re.compile(
    rf"</{_TAGS}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>|assistantfinal",
    re.IGNORECASE,
)
_SPECIAL_TOKENS = re.compile(r"<\|[\w▁ ]{1,40}\|>|</?s>|<(?:eos|end_of_turn|turn\|)>|</?(?:answer|response)>")
_FENCED_CODE = re.compile(r"^[ \t>]*(`{3,}+|~{3,}+)[^`\n]*$.*?(?:^[ \t>]*\1[`~]*[ \t]*$|\Z)", re.MULTILINE | re.DOTALL)
_ONLY_A_FENCE = re.compile(r"```\w*\n((?:(?!```).)*)```", re.DOTALL)
_OTHER_CODE = re.compile(r"^(?: {4}|\t).*$|<(code|pre)>(?s:(?!<\1>).)*?</\1>", re.MULTILINE)
_INLINE_CODE = re.compile(r"`+([^`\n]*)`+")
_EMPHASIS = re.compile(r"[*#]|[✅✔✓☑❌✗✘✖🟢🔴👍👎⚠]\ufe0f? ?|(?<!\w)_+|(?<!_)_++(?!\w)|</?(?:b|strong|em|p)>")
_OVERLONG_ENTITY = re.compile(r"&#[0-9]{20,};?")  # html.unescape raises on thousands of digits
MAX_LENGTH = 50_000


def after_reasoning(content: str) -> str | None:
    """The text after any reasoning; None if the reasoning never ends."""
    answer = _REASONING_END.split(content)[-1]
    return None if _REASONING_START.search(answer) else answer


def answer_of(content: str) -> str:
    """What the model said after its reasoning, in plain characters. Empty if the reasoning never ends."""
    text = normalized(html.unescape(_OVERLONG_ENTITY.sub("\N{REPLACEMENT CHARACTER}", content)))
    if not text.isascii():
        text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    text = _SPECIAL_TOKENS.sub("", after_reasoning(text) or "")
    text = re.sub(r"\r\n?|<br ?/?>", "\n", text).replace("≫", ">>").replace("≪", "<<").replace("−", "-")
    text = textwrap.dedent(text[-MAX_LENGTH:]).strip("\n").rstrip()  # an indented first line may be code
    whole = _ONLY_A_FENCE.fullmatch(text.lstrip())
    return whole[1].strip() if whole else text


def without_fenced_code(answer: str) -> str:
    return _FENCED_CODE.sub("(code)", answer)


def prose_of(answer: str) -> str:
    """Without code and Markdown. Backticks around a plain value are only emphasis."""
    text = _OTHER_CODE.sub("(code)", without_fenced_code(answer))
    lines = set(text.split("\n"))

    def inline(found: re.Match[str]) -> str:
        return found[1] if found[0] in lines or re.fullmatch(r"[\w .<>=/%]*", found[1]) else "(code)"

    return _EMPHASIS.sub("", _INLINE_CODE.sub(inline, text)).strip()


class Reply(NamedTuple):
    value: float | None
    cause: Cause
    raw: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut: bool = False
    seconds: float = 0.0
    estimated: bool = False  # the server did not count its tokens
    model: str = ""  # as the server named it
    billing: Billing = Billing()
    fingerprint: str = ""  # of the server's set-up

    @property
    def charge(self) -> Charge:
        return Charge(self.prompt_tokens, self.completion_tokens, self.estimated, self.billing)
