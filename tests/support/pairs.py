"""Measuring a judge on a pairs benchmark."""

from evaluator import evaluate
from tests.support.processes import judgeboard, run_command


def judged(source, benchmark="judgebench"):
    (judge,) = evaluate(source, benchmark).to_dict()["judges"]
    return judge


def run_on(benchmark, server, realization, tmp_path):
    out = tmp_path / f"{realization}.csv"
    judgeboard(*run_command(server, realization, out, "--benchmark", benchmark))
    return judged(out, benchmark)
