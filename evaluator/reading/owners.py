"""Whose scores a column holds, a judge's or people's, as far as its header and its first values show."""

import re
from enum import Enum
from functools import lru_cache

from evaluator.reading.table import NESTED, Column
from evaluator.reading.values import holds_scores, is_blank, score_of_word

SCORE_WORDS = "score|label|rating|grade|verdict|reward|judge?ment|annotation|eval|evaluation|decision|pass|vote"
PEOPLE_WORDS = "human|people|gold|golden|expert|annotator|rater|reviewer|manual|sme|true|groundtruth|gt"
JUDGE_WORDS = "judge|judge?ment|llm|ai|auto|model|machine|pred|predicted|prediction|grader|evaluator"
MODEL_NAMES = "gpt|claude|gemini|llama|qwen|mistral|deepseek|sonnet|opus|haiku|prometheus"
MEASUREMENTS = "id|index|tokens?|latency|cost|time|timestamp|ms|seconds|duration|length|seed|temperature|turn|trial"
RATER_HEADER = re.compile(r"(human[ _-]?)?(label|rater|annotator)[ _-]?\d{1,2}", re.IGNORECASE)
_WHOSE = f"(?:(?:{PEOPLE_WORDS}|label|labell?er|review|annotation|rating)s?)"
_REMARK = "(?:note|comment|remark|critique|reason|reasoning|rationale|explanation|justification)s?"
_NOTES_HEADER = re.compile(f"{_WHOSE}?{_REMARK}|{_WHOSE}feedback")
TEXTS_EXAMINED = 200


class Owner(Enum):
    JUDGE = "the judge's scores"
    PEOPLE = "people's labels"


def words_of(header: str) -> list[str]:
    """Splits snake_case and camelCase alike, and leaves out numbers."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:100]).lower()
    return re.findall(r"[^\W\d_]+", re.sub(r"ground[\W_]+truth", "groundtruth", spaced))


def mentions(header: str, words: str) -> bool:
    return any(re.fullmatch(f"(?:{words})s?", word) for word in words_of(header))


@lru_cache(maxsize=10_000)
def owner_of(header: str) -> Owner | None:
    """The owner that a header such as human_label or llm_score states."""
    joined = "".join(words_of(header))
    for owner, words in ((Owner.PEOPLE, PEOPLE_WORDS), (Owner.JUDGE, JUDGE_WORDS)):
        if re.fullmatch(f"(?:{words}){{1,2}}(?:{SCORE_WORDS})s?|(?:{SCORE_WORDS})s?(?:by)?(?:{words})", joined):
            return owner
    return None


def is_from_people(header: str) -> bool:
    """Whether a header names people's labels, or their remarks on them."""
    about_labels = f"{SCORE_WORDS}|note|comment|critique|feedback|reason|rationale|explanation"
    is_stated = owner_of(header) is Owner.PEOPLE or RATER_HEADER.fullmatch(header) is not None
    return is_stated or (mentions(header, PEOPLE_WORDS) and mentions(header, about_labels))


def holds_notes(header: str) -> bool:
    """Whether a column beside people's labels is for their remarks."""
    return _NOTES_HEADER.fullmatch("".join(words_of(header))) is not None


def first_filled(column: Column) -> list[str]:
    return [text for text in column.texts[:TEXTS_EXAMINED].to_pylist() if not is_blank(text)]


def looks_like_scores(column: Column) -> bool:
    """Half of the texts are enough, so that a typing error never hands the role to another column."""

    def is_score(text: str) -> bool:
        first = text[:100].removeprefix(NESTED).lstrip("[").partition(", ")[0].strip("]\"' ")
        return score_of_word(first) is not None or holds_scores(Column.of([first]))

    texts = first_filled(column)
    return bool(texts) and 2 * sum(map(is_score, texts)) >= len(texts)
