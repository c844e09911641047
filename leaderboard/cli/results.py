"""Prints measured judges as tables that fit a terminal."""

import json
from collections.abc import Mapping, Sequence

from evaluator.analysis.breakdown import Breakdown
from evaluator.analysis.changes import Change
from evaluator.analysis.overall import overall_figures, place_among_shipped
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.groups import SUITE, SUITE_NAME
from evaluator.core.names import clean, counted
from evaluator.core.options import with_flags
from evaluator.core.results import Estimate, Result, Standing, format_estimate
from evaluator.judges.progress import excerpt
from evaluator.ranking.figures import AUC, FALSE_FAIL, FALSE_PASS, KAPPA, PASS_FAIL_METRICS
from evaluator.ranking.mistakes import ChangedResponse, Revision
from evaluator.report import (
    Against,
    changes_by_judge,
    headline_metrics,
    json_report,
    length_baseline,
    raters_in_words,
    remarks_on,
)
from evaluator.suite_report import overall_of, rows_by_judge, suite_json
from leaderboard.cli.terminal import print_table
from leaderboard.views.metrics import METRICS, label_in_words, metric_in_words
from leaderboard.views.page import names_systems, quotable_responses

MAX_LISTED = 5
OVERALL_NAMES = {
    "score": ("Score", ".3f"),
    "tau": ("Tau", ".3f"),
    "pair_accuracy": ("Pair accuracy", ".1%"),
    "accuracy": ("Accuracy", ".1%"),
}
PLACE_NOTE = "Place is among the judges that ship with the benchmark, with the range that the data allows."


def print_verdicts(benchmark: Benchmark, results: Sequence[Result]) -> None:
    """Prints the pass-or-fail counts and rates that do not fit in the table."""
    for result in results:
        paths = [path for path in (AUC, KAPPA) if result.figures.get(path) and path != benchmark.metrics[0]]
        if not paths and not result.counts:
            continue
        print(f"{result.judge.label}: {', '.join(_figure(result, path) for path in paths or [KAPPA])}")
        if counts := result.counts:
            for verdict, passed, failed, rate in (
                ("failed", counts.false_passes, counts.true_fails, FALSE_PASS),
                ("passed", counts.true_passes, counts.false_fails, FALSE_FAIL),
            ):
                tally = f"Of {passed + failed:,} that people {verdict}, it passed {passed:,} and failed {failed:,}"
                print(f"  {tally}: {_figure(result, rate)}")
        print()


def print_breakdown(breakdown: Breakdown) -> None:
    print(f"\n{breakdown.title}, with 95% intervals:")
    print_table(breakdown.headings, breakdown.rows)
    print("", *breakdown.findings, *breakdown.notes, "", sep="\n")


def print_revision(benchmark: Benchmark, revision: Revision) -> None:
    mended, broken = revision.mended, revision.broken
    compared = counted(revision.compared, "response")
    print(f"Of {compared}, {revision.judge} mended {len(mended):,} and broke {len(broken):,}.", revision.rule, sep="\n")
    for heading, cases in (("Mended", mended), ("Broke", broken)):
        if cases:
            print(f"{heading}:")
        for case in cases[:MAX_LISTED]:
            _print_case(benchmark, case)
        if len(cases) > MAX_LISTED:
            print(f"  and {len(cases) - MAX_LISTED:,} more, which --report and --json list.")
    print()


def _print_case(benchmark: Benchmark, case: ChangedResponse) -> None:
    system = f" ({clean(case.system)})" if names_systems(benchmark) else ""
    print(
        f"  {clean(case.instruction_id)}{system}: {label_in_words(benchmark, case.human)}; "
        f"its score went from {case.earlier_score:.3g} to {case.score:.3g}"
    )
    if texts := quotable_responses(benchmark, local=True).get((case.instruction_id, case.system)):
        print(f"    Response: {excerpt(texts['response'])}")
    if case.reason:
        print(f"    Reason: {excerpt(case.reason)}")


def _figure(result: Result, path: str) -> str:
    return f"{metric_in_words(path)} {format_estimate(result.figures[path], METRICS[path].form)}"


def print_results(
    benchmark: Benchmark,
    results: Sequence[Result],
    *,
    as_json: bool,
    against: Against | None = None,
    breakdowns: Sequence[Breakdown] = (),
) -> None:
    if as_json:
        report = json_report(benchmark, results, breakdowns)
        if against:
            report["against"] = [change.to_dict() for change in against.changes]
            report["changed_responses"] = [revision.model_dump() for revision in against.revisions]
        print(json.dumps(report, indent=2))
        return
    first, *others = headline_metrics(benchmark)
    others = [path for path in others if path not in PASS_FAIL_METRICS]
    rows = [(result.judge.label, result) for result in results]
    if length := length_baseline(benchmark):
        rows.append(("Length (baseline)", length))
    columns = {
        "Rank": [_ranks(result.standing(first)) if len(results) > 1 else "" for _, result in rows],
        "Judge": [label for label, _ in rows],
        f"{METRICS[first].name} (95% interval)": [
            format_estimate(result.figures[first], METRICS[first].form) for _, result in rows
        ],
        "Place": [_place(benchmark, result) for _, result in rows],
        **{
            METRICS[path].name: [_value(result.figures.get(path), METRICS[path].form) for _, result in rows]
            for path in others[:2]
            if any(result.figures.get(path) for _, result in rows)
        },
        "Coverage": [_coverage(result) for _, result in rows],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(list(columns), zip(*columns.values(), strict=True))
    print()
    print_verdicts(benchmark, results)
    for remark in (
        raters_in_words(benchmark.manifest),
        PLACE_NOTE if "Place" in columns else None,
        *remarks_on(results),
    ):
        if remark:
            print(with_flags(remark))
    if benchmark.manifest.has_preferences:
        print(f"Accuracy is the share of the {benchmark.size} on which a judge prefers the response that people did.")
    if generator := benchmark.manifest.generator:
        print(f"{generator['model']} wrote these responses, and solved {generator['accuracy']:.1%} of its attempts.")
    for breakdown in breakdowns:
        print_breakdown(breakdown)
    if against:
        _print_changes(benchmark, against.changes)
        for revision in against.revisions:
            print_revision(benchmark, revision)
    print(f"Signature: {benchmark.signature()}. --json gives every figure.")


def print_overall(measured: Mapping[Benchmark, Sequence[Result]], *, as_json: bool) -> None:
    """Each judge's row on every benchmark, and its overall figures."""
    if as_json:
        print(json.dumps(suite_json(measured), indent=2))
        return
    for label, rows in rows_by_judge(measured).items():
        print(label)
        columns = zip(*(_benchmark_row(*row) for row in rows.items()), strict=True)
        headings = ("Benchmark", "Figure (95% interval)", "Place", "Coverage")
        shown = {heading: cells for heading, cells in zip(headings, columns, strict=True) if any(cells)}
        print_table(list(shown), zip(*shown.values(), strict=True))
        remarks = (f"{each.name}: {remark}" for each, result in rows.items() for remark in remarks_on([result]))
        print("", *map(with_flags, remarks), sep="\n")
        _print_overall_figures(list(measured), overall_of(list(measured), rows))
    print(PLACE_NOTE)


def _print_overall_figures(benchmarks: Sequence[Benchmark], overall: Result | None) -> None:
    if overall is None:
        print("It has no overall figures, since it is not ranked on every one of these benchmarks.\n")
        return
    is_suite = {benchmark.name for benchmark in benchmarks} == set(SUITE)
    print(f"Overall, on {SUITE_NAME if is_suite else counted(len(benchmarks), 'benchmark')}:")
    for name, having in overall_figures(benchmarks).items():
        title, form = OVERALL_NAMES[name]
        print(f"  {title} {format_estimate(overall.figures[name], form)}, the mean of {len(having)}")
    print()


def _benchmark_row(benchmark: Benchmark, result: Result) -> list[str]:
    metric = METRICS[benchmark.metrics[0]]
    figure = format_estimate(result.figures[benchmark.metrics[0]], metric.form)
    place = "no rank" if result.reason else _place(benchmark, result)
    return [benchmark.name, f"{metric.name} {figure}", place, _coverage(result)]


def _coverage(result: Result) -> str:
    return "" if result.coverage in (None, 1) else f"{result.coverage:.1%}"


def _place(benchmark: Benchmark, result: Result) -> str:
    if (place := place_among_shipped(benchmark, result)) is None:
        return ""
    standing, count = place
    return _ranks(standing, f" of {count}")


def _ranks(standing: Standing, of: str = "") -> str:
    if standing.rank is None:
        return ""
    return f"{standing.rank}{of}" + (f" ({standing.best}–{standing.worst})" if standing.best != standing.worst else "")


def _value(figure: Estimate | None, form: str) -> str:
    return "undefined" if figure is None else f"{figure.value:{form}}"


def _print_changes(benchmark: Benchmark, changes: Sequence[Change]) -> None:
    for (judge, earlier, caveat), rows in changes_by_judge(benchmark, changes).items():
        print(f"{judge} minus {'its earlier version' if judge == earlier else earlier}, on the same resamples:")
        for change in rows:
            metric = METRICS[change.metric]
            figure = format_estimate(change.difference, f"+{metric.form}", missing="")
            print(f"  {metric.name} {figure}".rstrip() + f". {change.summary}")
        print(f"  {caveat}\n" if caveat else "")
