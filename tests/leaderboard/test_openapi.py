"""Generated requests against the routes' own description."""

import subprocess
import sys

from filelock import FileLock

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault(open_site, file_of, tmp_path):
    # With the queue full, an endpoint is refused before its generated host name could be looked up.
    site = open_site(JUDGEBOARD_QUEUE_CAP=1)
    site.wait(receipt := site.submit(file_of(1), "mine"))
    known = {"benchmark": "small", "judge_id": site.rows()[0]["id"], "submission_id": receipt["id"]}
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "\n".join(f'"path.{name}" = "{value}"' for name, value in known.items())
    )
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{site.url}/v1/openapi.json",
        "--url",
        f"{site.url}/v1",
        "--checks",
        CHECKS,
    ]
    with FileLock(site.home / "locks/publish"):
        site.submit(file_of(2), "fills the queue")
        done = subprocess.run(
            [*command, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0 and "Traceback" not in site.log, done.stdout + site.log
