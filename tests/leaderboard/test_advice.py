"""A message never recommends an option that its front end lacks."""

import inspect
import re

import pandas as pd
import pytest

import evaluator
from evaluator.core.options import flag, option
from leaderboard.views.wording import LABELS, with_labels
from tests.leaderboard.cli.test_options import COMMANDS, options_of
from tests.support.processes import ROOT, judgeboard

# A board neither ranks a user's own systems, nor makes benchmarks, nor runs anyone's code.
NOT_ON_THE_SITE = re.compile(
    r"evaluator/(api|runs|jobs|decisions|\w+/(create|build|responses|gold)|judges/.*(local_reward|batch|function|output))"
    r"|evaluator/(analysis/breakdown|rechecking|selection)"
)


def found_in(pattern, *packages):
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    return {
        (path.relative_to(ROOT).as_posix(), found)
        for path in paths
        for found in re.findall(pattern, path.read_text(encoding="utf-8"))
    }


def recommended():
    """Each option that a message names, with the file that holds the message."""
    found = found_in(r"""\boption\(["'](\w+)""", "evaluator", "submissions")
    assert len(found) > 20
    return found


def flags_of(*commands):
    return {flag for name in commands for each in options_of(name) for flag in (*each.opts, *each.secondary_opts)}


def test_every_flag_in_a_message_exists():
    named = {flag(name) for _, name in recommended()}
    named |= {each for _, each in found_in(r" (--[a-z][a-z-]+)", "evaluator", "submissions", "leaderboard/cli")}
    assert named - flags_of(*COMMANDS) - {"--help", "--to"} == set()  # --to is another tool's


def test_the_site_names_only_its_own_fields():
    labels = set(LABELS.values())
    lacking = [
        (path, name)
        for path, name in recommended()
        if not NOT_ON_THE_SITE.match(path) and set(re.findall("“(.*?)”", with_labels(option(name)))) - labels
    ]
    assert lacking == []


ITEMS = [f"q{at:03}" for at in range(12)]
LONG = pd.DataFrame([(item, system, 1) for item in ITEMS for system in "ab"], columns=["id", "system", "score"])
BAD_TABLES = {
    "unknown headers": LONG.set_axis(["a", "b", "c"], axis=1),
    "no system": LONG[LONG.system == "a"].drop(columns="system"),
    "two scores": LONG.rename(columns={"score": "reward"}).assign(grade=2),
    "two judges": pd.concat([LONG.assign(judge="x"), LONG.assign(judge="y")]),
    "two criteria": pd.concat([LONG.assign(criterion="kind"), LONG.assign(criterion="true")]),
}


def front_ends(file, benchmark, folder):
    """Each function with its arguments, and the command that does the same."""
    return [
        (evaluator.evaluate, (file, benchmark), "evaluate", (file, "--benchmark", benchmark)),
        (evaluator.rank_systems, (file,), "rank", (file,)),
        (evaluator.create_benchmark, (folder, file), "benchmark create", (folder, "--gold", file)),
        (
            evaluator.create_benchmark,
            (folder.with_name("No name!"), file),
            "benchmark create",
            (folder.with_name("No name!"), "--gold", file),
        ),
    ]


@pytest.mark.usefixtures("only_named_benchmarks")
def test_a_refusal_names_only_what_its_function_or_command_takes(small, tmp_path):
    arguments_named, flags_named, lacking = set(), set(), []
    for case, table in BAD_TABLES.items():
        table.to_csv(file := tmp_path / "scores.csv", index=False)
        for function, arguments, command, words in front_ends(file, small.folder, tmp_path / "made"):
            try:
                function(*arguments)
            except evaluator.InputError as error:
                named = {a or b for a, b in re.findall(r"`(\w+)`|\b(\w+)=(?:['{]|True)", str(error))}
                flags = set(re.findall(r"--[a-z-]+", judgeboard(*command.split(), *words, status=2).stderr))
                lacking += [
                    (case, function.__name__, name) for name in named - set(inspect.signature(function).parameters)
                ]
                lacking += [(case, command, name) for name in flags - flags_of(command)]
                arguments_named |= named
                flags_named |= flags
    assert {"columns", "judge", "criterion"} <= arguments_named
    assert {"--column", "--judge", "--criterion"} <= flags_named
    assert lacking == []
