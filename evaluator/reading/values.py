"""Text to numbers: decimal commas, Likert words, verdicts and the many spellings of blank."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evaluator.core.names import fold, quoted
from evaluator.reading.table import Column, Findings
from evaluator.stats.arrays import Bools, Floats, Ints

BLANKS = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "<na>", "-", "–", "—", "missing", "\\n"))
LIKERT = {"very bad": 1, "bad": 2, "mediocre": 3, "good": 4, "very good": 5}
YES_NO = {"true": 1, "yes": 1, "false": 0, "no": 0}
GRADES = {"c": 1, "p": 0.5, "i": 0, "n": 0}  # inspect_ai's correct, partial, incorrect and no answer
# The ways to write a score without a plain number, and the range of each.
SCALES = {
    "a percentage": (-1, 1),
    "a Likert word": (1, 5),
    "yes or no": (0, 1),
    "a grade": (0, 1),
    "a verdict": (-2, 2),
}
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?$"
MAX_MAGNITUDE = 1e100


def is_blank(text: str) -> bool:
    return fold(text[:100]) in BLANKS


def preference(text: str) -> int | None:
    """How much a verdict such as A>>B or A<B favours A, from -2 to 2."""
    verdict = re.sub(r"[\s\[\]*]", "", text[:100]).upper()
    if verdict in ("A=B", "B=A", "TIE"):
        return 0
    if not (match := re.fullmatch(r"A(>>?|<<?)B|B(>>?|<<?)A", verdict)):
        return None
    sign = match[1] or match[2]
    return len(sign) * (1 if (sign[0] == ">") == (verdict[0] == "A") else -1)


def score_word(text: str) -> float | None:
    return (LIKERT | YES_NO | GRADES).get(_word(text), preference(text))


def _scale_of_word(text: str) -> str:
    named: dict[str, Container[str]] = {"a Likert word": LIKERT, "yes or no": YES_NO, "a grade": GRADES}
    return next((scale for scale, words in named.items() if _word(text) in words), "a verdict")


def holds_scores(column: Column) -> bool:
    """Whether every text is a number or a blank."""
    texts = pc.utf8_trim_whitespace(column.texts)
    others = texts.filter(pc.invert(pc.match_substring_regex(texts, PLAIN_NUMBER)))
    return all(is_blank(text) or _is_number(_tidy(text)) for text in others.to_pylist())


def _is_number(text: str) -> bool:
    return any(_number(text, mark) is not None for mark in ".,")


def _word(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold(text[:100]).strip("*[]. "))


@dataclass(frozen=True)
class NumberReader:
    """Reads columns of one table, and reports what it cannot."""

    findings: Findings
    where: Callable[[int], str]
    semicolons: bool

    def read(
        self, column: Column, what: str, *, words: bool = False, whole: bool = False, judges: Ints | None = None
    ) -> Floats:
        """NaN for a blank. With `words`, Likert words, verdicts and yes/no count too. `whole` is for counts.

        `judges` numbers each row's judge, since each has a scale of its own.
        """
        texts = pc.utf8_trim_whitespace(column.texts)
        # A count has no decimals, so 1.200 is thousands, unless every count ends in .000.
        if whole and pc.any(pc.match_substring_regex(texts, r"^\d+$|[.,]\d*[1-9]")).as_py():
            grouped = pc.match_substring_regex(texts, r"^[1-9]\d{0,2}([.,]\d{3})+$")
            texts = pc.if_else(grouped, pc.replace_substring_regex(texts, "[.,]", ""), texts)
        plain = pc.match_substring_regex(texts, PLAIN_NUMBER)
        numbers = pc.if_else(plain, texts, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        others = np.flatnonzero(~plain.to_numpy(zero_copy_only=False))
        spellings = {at: _tidy(text) for at, text in zip(others.tolist(), texts.take(others).to_pylist(), strict=True)}
        spellings = {at: text for at, text in spellings.items() if text not in BLANKS}
        dotted = pc.and_(plain, pc.match_substring(texts, ".")).to_numpy(zero_copy_only=False)
        mark = self._decimal_mark(column, what, spellings, dotted, numbers)
        unreadable = np.zeros(len(numbers), bool)
        figures = numbers.copy()
        scales: dict[int, str] = {}
        for at, text in spellings.items():
            number = _number(text, mark)
            if number is not None and text.endswith("%"):
                scales[at] = "a percentage"
            elif number is not None:
                figures[at] = number
            elif words and (number := score_word(text)) is not None:
                scales[at] = _scale_of_word(text)
            numbers[at], unreadable[at] = np.nan if number is None else number, number is None

        def report(faulty: Bools, fault: str) -> None:
            rows = np.flatnonzero(faulty)
            self.findings.add(rows, lambda row: f"{self.where(row)}: the {what} {quoted(column[row])} {fault}")

        accepted = "a number, a Likert word or a verdict such as A>B" if words else "a number"
        report(unreadable[column.codes], f"is not {accepted}. Correct it, or leave it blank.")
        infinite = np.abs(numbers) > MAX_MAGNITUDE
        report(infinite[column.codes], "is infinite or too large. Give a finite one, or leave it blank.")
        if scales:
            off_scale = _off_scale(column.codes, np.where(infinite, np.nan, figures), scales, judges)
            report(off_scale, "is on another scale than the numbers beside it. Write them all in one way.")
            self._check_one_scale(column, what, scales, judges)
        numbers[infinite] = np.nan
        result: Floats = numbers[column.codes]
        return result

    def _check_one_scale(self, column: Column, what: str, scales: dict[int, str], judges: Ints | None) -> None:
        """Refuses a judge whose words or percentages are of several kinds, since their numbers do not compare."""
        if len(set(scales.values())) == 1:
            return
        kinds = np.full(len(column.texts), -1)
        kinds[list(scales)] = [list(SCALES).index(scale) for scale in scales.values()]
        rows = np.flatnonzero(kinds[column.codes] >= 0)
        owners = np.zeros_like(rows) if judges is None else judges[rows]
        _, firsts = np.unique(owners * len(SCALES) + kinds[column.codes[rows]], return_index=True)
        for owner in np.unique(owners[firsts]):
            examples = np.sort(rows[firsts[owners[firsts] == owner]])
            if len(examples) > 1:
                shown = (
                    f"{quoted(column[row])} is {scales[int(column.codes[row])]} ({self.where(row)})"
                    for row in examples.tolist()
                )
                self.findings.problems.append(
                    f"One judge's {what}s are on different scales: {', '.join(shown)}. Write them all in one way."
                )

    def _decimal_mark(
        self, column: Column, what: str, spellings: dict[int, str], dotted: Bools, numbers: Floats
    ) -> str:
        def complain(at: int, fault: str) -> None:
            row = int(np.argmax(column.codes == at))
            cure = "Save the numbers with one decimal mark and no thousands separator."
            self.findings.problems.append(f"{self.where(row)}: the {what} {quoted(column[row])} {fault}. {cure}")

        def grouped(text: str, separator: str) -> bool:
            return re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+", text) is not None

        commas = {at: text for at, text in spellings.items() if re.search(r"\d,\d|^[+-]?,\d", text)}
        if not commas:
            # 1.234 beside 987 in a file with semicolons is how a German spreadsheet writes thousands.
            doubtful = self.semicolons and dotted.any() and (np.abs(numbers[~dotted]) >= 100).any()
            if doubtful and all(grouped(text.strip(), ".") for text in column.texts.filter(dotted).to_pylist()):
                complain(int(np.argmax(dotted)), "could be thousands or decimals")
            return "."
        if any(re.search(r",\d{3}\.", text) for text in commas.values()):
            return "."
        if all(grouped(text, ",") for text in commas.values()):
            if dotted.any() and (np.abs(numbers) >= 100).any():
                return "."
            if not self.semicolons or (np.abs(numbers) >= 100).any():
                complain(next(iter(commas)), "could be thousands or decimals")
                return ","
        if dotted.any():
            complain(int(np.argmax(dotted)), "has a point, where other rows have a decimal comma")
        return ","


def _off_scale(codes: Ints, figures: Floats, scales: dict[int, str], judges: Ints | None) -> Bools:
    """The rows whose word or percentage stands on a scale that their judge's plain numbers do not fit."""
    low, high = np.full((2, len(figures)), np.nan)
    low[list(scales)], high[list(scales)] = np.array([SCALES[scale] for scale in scales.values()]).T
    judges = np.zeros_like(codes) if judges is None else judges
    least, most = np.full((2, judges.max() + 1), np.nan)
    np.fmin.at(least, judges, figures[codes])
    np.fmax.at(most, judges, figures[codes])
    rows: Bools = (least[judges] < low[codes]) | (most[judges] > high[codes])
    return rows


def _tidy(text: str) -> str:
    return fold(text[:100]).replace("−", "-").removeprefix("'")


def _number(text: str, mark: str) -> float | None:
    if re.fullmatch(r"[+-]?(inf|infinity|∞)", text):
        return float("inf")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    separator = "[., '’]".replace(mark, "")
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+(\{mark}\d*)?", text):
        text = re.sub(separator, "", text)
    text = text.replace(mark, ".")
    return float(text) / scale if re.match(PLAIN_NUMBER, text, re.ASCII) else None
