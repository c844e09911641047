"""The plots under the table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from evaluator.core.results import Estimate, Result
from leaderboard.plots import style
from leaderboard.plots.style import Figure

MAX_DECISIVENESS = 100  # beyond it a judge all but always picks one winner, and the fit cannot tell values apart
OVER_MAX = 300  # where such judges are drawn
LEADERS = 3


def decisiveness_in_words(value: float) -> str:
    return f"over {MAX_DECISIVENESS}" if value > MAX_DECISIVENESS else f"{value:.2f}"


def _leaders(results: Sequence[Result], metric: str) -> list[int]:
    """Their positions, however the table is sorted. A paper's rows follow the ranked ones."""
    positions = sorted(range(len(results)), key=lambda at: (results[at].group, -(results[at].value(metric) or 0)))
    return positions[:LEADERS]


def intervals(
    results: Sequence[Result], metric: str, title: str, lines: Mapping[str, float], tick_format: str
) -> Figure | None:
    shown = [(result, figure) for result in results if (figure := result.figures.get(metric))]
    if not shown:
        return None
    traces = []
    for group, (name, colour, symbol) in style.GROUPS.items():
        if rows := [(at, result, figure) for at, (result, figure) in enumerate(shown) if result.group == group]:
            values = [figure.value for _, _, figure in rows]
            hover = [
                f"{style.text(result.display_label)}<br>{figure.value:{tick_format}}" for _, result, figure in rows
            ]
            bars = style.error_bars(
                values, [figure.low for _, _, figure in rows], [figure.high for _, _, figure in rows], colour
            )
            traces.append(style.dots(values, [at for at, _, _ in rows], hover, colour, symbol, name=name, error_x=bars))
    for (name, value), dash in zip(lines.items(), ("dot", "dash"), strict=False):
        traces.append(
            style.line(
                [value, value],
                [-0.5, len(shown)],
                style.GREY,
                dash,
                name=f"{name.capitalize()} ({value:{tick_format}})",
            )
        )
    # "~" drops trailing zeros. Rounding instead would label ticks that are 0.05 apart alike.
    x = {"title": title, "tickformat": tick_format.replace("f", "~f").replace("%", "~%")}
    return style.rows_figure(traces, x, [result.display_label for result, _ in shown])


def decisiveness_and_bias(results: Sequence[Result], metric: str) -> Figure | None:
    shown = [
        row
        for row in results
        if row.value("decisiveness") and row.value("bias") is not None and "bias" not in row.hidden
    ]
    if not shown:
        return None
    values = [row.value("decisiveness") or 1 for row in shown]
    x = [OVER_MAX if value > MAX_DECISIVENESS else value for value in values]
    y = [row.value("bias") or 0 for row in shown]
    hover = [
        f"{style.text(row.display_label)}<br>decisiveness {decisiveness_in_words(value)}, bias {bias:.3f}"
        for row, value, bias in zip(shown, values, y, strict=True)
    ]
    traces = []
    for group, (name, colour, symbol) in style.GROUPS.items():
        if points := [(x[at], y[at], hover[at]) for at, row in enumerate(shown) if row.group == group]:
            across, up, words = zip(*points, strict=True)
            traces.append(style.dots(across, up, words, colour, symbol, name=name))
    traces.append(style.line([1, 1], [0, 1.1 * max(y)], style.GREY, "dot", name="As decisive as people"))
    traces.append(style.captions(x, y, _short_names(shown), style.standing_out(x, y, _leaders(shown, metric))))
    return style.figure(traces, _decisiveness_axis(x), {"title": "Bias (lower is better)", "rangemode": "tozero"}, 440)


def _decisiveness_axis(values: Sequence[float]) -> dict[str, Any]:
    axis = style.log_axis("Decisiveness", [1, *values])
    ticks = [tick for tick in axis["tickvals"] if tick < MAX_DECISIVENESS]
    words = [f"{tick:g}" for tick in ticks]
    return axis | {"tickvals": [*ticks, OVER_MAX], "ticktext": [*words, decisiveness_in_words(OVER_MAX)]}


def _short_names(results: Sequence[Result]) -> list[str]:
    """With the realization only where it tells two dots apart, or the label has more to say."""
    rows_of = Counter(result.judge.display_name for result in results)
    return [
        result.judge.display_name
        if rows_of[result.judge.display_name] == 1 and result.display_label == result.judge.display_label
        else result.display_label
        for result in results
    ]


def against_tau(
    results: Sequence[Result], tau: str, tau_title: str, metric: str, title: str, number_format: str
) -> Figure | None:
    """Agreement on single answers against agreement on whole systems."""
    shown = [
        (row, across, up)
        for row in results
        if (across := row.value(metric)) is not None and (up := row.value(tau)) is not None
    ]
    if not shown:
        return None
    traces = []
    for group, (name, colour, symbol) in style.GROUPS.items():
        if points := [point for point in shown if point[0].group == group]:
            rows, x, y = zip(*points, strict=True)
            hover = [
                f"{style.text(row.display_label)}<br>{title} {across:{number_format}}, tau {up:.3f}"
                for row, across, up in points
            ]
            traces.append(style.dots(x, y, hover, colour, symbol, name=name))
    rows, x, y = zip(*shown, strict=True)
    named = style.standing_out(x, y, _leaders(rows, tau))
    traces.append(style.captions(x, y, _short_names(rows), named))
    x_axis = style.score_axis(title, x, number_format)
    y_axis = style.score_axis(tau_title, y, ".3f")
    return style.figure(traces, x_axis, y_axis)


def against_cost(
    results: Sequence[Result], costs: Sequence[float | None], metric: str, title: str, number_format: str
) -> Figure | None:
    """Quality against cost, with a line through the judges that no cheaper one equals."""
    shown = [
        (row, cost, figure)
        for row, cost in zip(results, costs, strict=True)
        if cost is not None and (figure := row.figures.get(metric))
    ]
    if not shown:
        return None
    rows, x, figures = zip(*shown, strict=True)
    y = [figure.value for figure in figures]
    lows, highs = [figure.low for figure in figures], [figure.high for figure in figures]
    hover = [
        f"{style.text(row.display_label)}<br>{figure.value:{number_format}} for ${cost:.3g}"
        for row, cost, figure in shown
    ]
    frontier: list[int] = []
    for at in sorted(range(len(x)), key=lambda at: (x[at], -y[at])):
        if not frontier or y[at] > y[frontier[-1]]:
            frontier.append(at)
    bars = {"error_y": style.error_bars(y, lows, highs, style.SKY)} if len(rows) <= style.ALL_NAMED else {}
    traces = [
        style.line([x[at] for at in frontier], [y[at] for at in frontier], style.GREY, "dot"),
        style.dots(x, y, hover, style.BLUE) | bars,
        style.captions(x, y, _short_names(rows), style.standing_out(x, y, frontier[::-1])),
    ]
    x_axis = style.amount_axis("US dollars for 1,000 responses", x)
    ends = [end for end in (*lows, *highs) if end is not None and bars]
    return style.figure(traces, x_axis, style.score_axis(title, [*y, *ends], number_format))


def by_benchmark(rows: Sequence[tuple[str, Estimate, float, float | None]], title: str) -> Figure:
    """Each row has a benchmark's title, one judge's figure, the floor, and the best judge's figure."""
    labels, figures, floors, bests = zip(*rows, strict=True)
    values, positions = [figure.value for figure in figures], range(len(rows))
    bars = style.error_bars(values, [each.low for each in figures], [each.high for each in figures], style.BLUE)
    series: Sequence[tuple[str, Sequence[float | None], str, str, dict[str, Any]]] = (
        ("Floor", floors, style.GREY, "square", {}),
        ("Best judge", bests, style.ORANGE, "diamond-open", {"size": 13}),
        ("This judge", values, style.BLUE, "circle", {"error_x": bars}),
    )
    traces = []
    for name, x, colour, symbol, more in series:
        hover = ["" if value is None else f"{name}: {value:.3f}" for value in x]
        traces.append(style.dots(x, positions, hover, colour, symbol, name=name, **more))
    return style.rows_figure(traces, {"title": title, "tickformat": ".3~f"}, labels)
