"""A model's size, where its name states one beyond doubt."""

import re

from evaluator.core.names import fold

# A letter before the number marks something else, as in A3B for the active parameters.
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_EXPERTS = re.compile(r"(?<![\d.])(\d+) ?[x×*] ?(\d+(?:\.\d+)?)[bm](?![a-z])")
# Experts share layers, so a total is no product. These are Mixtral's.
_MIXTURES = {("8", "7"): 46.7, ("8", "22"): 141.0}
# 17B-16E counts active parameters, 8-7b is a respelt 8x7b, and 1_6b or 0-5b may hold a decimal point.
_DOUBTFUL = re.compile(r"b[-_]\d+e(?![a-z])|(?<![\d.])8[-_](7|22)b|(?<![\d_.])\d_\db|(?<![\d.])(0-\d|1-5)b")
MIN_MILLIONS = 11  # 1M and 10M are context lengths


def size_in_name(name: str) -> float | None:
    """In billions of parameters. A publisher's name does not count, and two different sizes give none."""
    text = fold(name).rstrip("/").rsplit("/", 1)[-1]
    if experts := _EXPERTS.search(text):
        return _MIXTURES.get((experts[1], experts[2]))
    if _DOUBTFUL.search(text):
        return None
    stated = [(float(number), unit) for number, unit in _SIZE.findall(text)]
    billions = {number for number, unit in stated if unit == "b" and 0 < number <= 100_000}
    millions = {number / 1000 for number, unit in stated if unit == "m" and MIN_MILLIONS <= number < 10_000}
    sizes = billions or millions
    return sizes.pop() if len(sizes) == 1 else None
