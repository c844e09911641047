"""A file's encoding is detected, or given."""

import gzip

import pandas as pd
import pytest

from evaluator import InputError, create_benchmark, evaluate
from evaluator.reading.files import read_table, read_text
from evaluator.sources.catalog import open_benchmark
from tests.support.processes import judgeboard
from tests.support.saved_files import CLEAN, CSV, LIMITS

POLISH = CLEAN.assign(judge="Sędzia Łódź").to_csv(index=False).encode("cp1250")
NAMES = {"cp1252": "Müller", "cp1251": "Яндекс", "cp932": "審査員", "gb18030": "模型", "cp949": "모델", "cp950": "評審"}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Café d’été", "cp1252"), ("Строгий судья для всех ответов", "cp1251"), ("回答を評価する日本語の審査員", "cp932")],
)
def test_a_code_page_is_detected_and_named(saved, name, encoding):
    table = read_table(saved(f"judge,score\n{name},1\n".encode(encoding)), LIMITS)
    assert table.column("judge")[0] == name
    assert f"read as {encoding}" in table.findings.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[31mno\x1b[0m" * 50,
        "a" + "\0" * 600 + "b",
        "<meta charset=cp1251>",
        "<meta charset='windows-1252'> é",
        "<?xml encoding='gb18030'?> 模型",
        "# coding: cp1252 é",
        "\x1b$B",
    ],
)
def test_valid_utf_8_is_read_whatever_it_holds(saved, text):
    table = read_table(saved(f"system,response\na,{text}\n".encode()), LIMITS)
    assert (table.column("response")[0], table.findings.notes) == (text, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_needs_no_option(saved, encoding):
    text = f"judge\tscore\n{' '.join(NAMES.values())}\t1\n"
    file = saved(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(file, None, []) == text
    assert read_table(file, LIMITS).column("judge")[0] == " ".join(NAMES.values())


def test_mixed_encodings_are_refused_as_utf_8_with_the_place(saved):
    file = saved(b"system,score\n" + "Café,1\n".encode() * 3 + b"Th\xe9 vert,1\n")
    for reader in (lambda: read_table(file, LIMITS, encoding="utf-8"), lambda: read_text(file, "utf-8", [])):
        with pytest.raises(InputError, match=r"near .*Th\ufffd vert"):
            reader()


def test_a_given_encoding_is_used(read, saved, folder):
    (scores,) = read(gzip.compress(POLISH), encoding="Windows-1250")
    assert scores.judge.name == "Sędzia Łódź"
    assert scores.judge.notes == ()
    assert "Sędzia Łódź" in evaluate(saved(POLISH), folder, encoding="cp1250").to_frame().to_csv()
    for command in ("evaluate", "panel"):
        done = judgeboard(command, saved(POLISH), "--benchmark", folder, "--encoding", "utf-8", status=2)
        assert "another encoding" in done.stderr


def test_a_given_encoding_reaches_gold_and_scores(saved, tmp_path):
    file = saved("id,system,score\n1,Łódź,1\n1,b,2\n1,c,3\n".encode("cp1250"))
    create_benchmark(tmp_path / "a", file, scores=file, encoding="cp1250")
    judgeboard("benchmark", "create", tmp_path / "b", "--gold", file, "--scores", file, "--encoding", "cp1250")
    for name in "ab":
        assert "Łódź" in open_benchmark(tmp_path / name, LIMITS).gold.systems


def test_an_upload_can_name_its_encoding(only_named_benchmarks, open_site, saved, file_of):
    site = open_site()
    file = saved(pd.read_csv(file_of(1)).assign(remark="Łódź").to_csv(index=False).encode("cp1250"))
    assert "not a known encoding" in site.post_file(file, "mine", encoding="klingon").text
    submit = ("submit", file, "--name", "mine", "--server", site.url)
    assert "another encoding" in judgeboard(*submit, "--encoding", "utf-8", status=2).stderr
    judgeboard(*submit, "--encoding", "cp1250")


@pytest.mark.parametrize("name", ["klingon", "rot13", "zlib", "punycode", "undefined", "utf\0"])
def test_an_unknown_encoding_is_refused(read, name):
    with pytest.raises(InputError, match="not a known encoding"):
        read(CSV, encoding=name)
