"""The page's three commands, against the replies that the models gave when it was written."""

import hashlib
import json
import re
import shlex
import shutil

from tests.support.processes import ROOT, judgeboard

REPLIES = json.loads((ROOT / "tests/fixtures/support_replies.json").read_text())


def recorded_reply(seen):
    return REPLIES[hashlib.sha256((seen.body["model"] + seen.prompt).encode()).hexdigest()[:12]]


def test_a_labelled_table_leads_to_a_judge_in_use(endpoint, tmp_path):
    server = endpoint(recorded_reply)
    page = (ROOT / "docs/own-benchmark.md").read_text(encoding="utf-8")
    steps = re.findall(r"```sh\n(judgeboard .*)\n```\n\n```text\n((?s:.*?))```", page)
    assert len(steps) == 3
    folder = shutil.copytree(ROOT / "docs/examples", tmp_path / "examples")
    for command, shown in steps:
        done = judgeboard(*shlex.split(command.replace("http://127.0.0.1:8000/v1", server.url))[1:], cwd=folder)
        printed = " ".join((done.stdout + done.stderr).split())
        assert [line for line in shown.splitlines() if " ".join(line.split()) not in printed] == []
    assert server.count == 4 * 74 + 46 + 4
