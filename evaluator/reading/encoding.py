"""Finds a text file's encoding."""

import codecs
from pathlib import Path

import charset_normalizer

from evaluator.errors import InputError

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
CODE_PAGES = ["cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "cp950"]


def detect_encoding(path: Path) -> tuple[str, bool]:
    """The encoding, and whether it is a guess."""
    with path.open("rb") as file:
        head = file.read(4096)
        for mark, encoding in BYTE_ORDER_MARKS:
            if head.startswith(mark):
                return encoding, False
        if b"\0" in head:
            even, odd = head[0::2].count(0), head[1::2].count(0)
            if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
                return ("utf-16-le" if odd > even else "utf-16-be"), False
            raise InputError("This is not a table. Save it as CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        while block := file.read(1 << 20):
            try:
                decoder.decode(block)
            except UnicodeDecodeError:
                lines = [line for line in block.splitlines() if not line.isascii()][:200]
                # Any code page would garble all the sound text for the sake of a few stray bytes.
                if sum("\ufffd" not in line.decode(errors="replace") for line in lines) >= len(lines) / 2:
                    raise
                return _code_page(b"\n".join(lines)), True
    return "utf-8", False


def _code_page(sample: bytes) -> str:
    # Detectors misjudge a few accents among ASCII, which is Western text nearly always. Other scripts come in runs.
    high = [byte > 127 for byte in sample]
    in_runs = sum(all(high[at : at + 3]) for at in range(len(high) - 2))
    if in_runs < sum(high) / 4 and "\ufffd" not in sample.decode("cp1252", "replace"):
        return "cp1252"
    match = charset_normalizer.from_bytes(sample, cp_isolation=CODE_PAGES).best()
    return match.encoding if match else "latin-1"
