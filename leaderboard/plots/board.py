"""The plots under the table."""

from collections.abc import Mapping, Sequence

from evaluator.core.results import Result
from leaderboard.plots import style
from leaderboard.plots.style import Figure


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
            hover = [f"{style.text(result.judge.label)}<br>{figure.value:{tick_format}}" for _, result, figure in rows]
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
    x = {"title": title, "tickformat": tick_format.replace("3f", "1f").replace("1%", "0%")}
    return style.figure(
        traces, x, style.named_axis([result.judge.label for result, _ in shown]), style.rows_height(len(shown))
    )


def decisiveness_and_bias(results: Sequence[Result]) -> Figure | None:
    shown = [
        row
        for row in results
        if row.value("decisiveness") and row.value("bias") is not None and "bias" not in row.hidden
    ]
    if not shown:
        return None
    traces = []
    for group, (name, colour, symbol) in style.GROUPS.items():
        if rows := [row for row in shown if row.group == group]:
            x, y = ([row.value(figure) for row in rows] for figure in ("decisiveness", "bias"))
            hover = [
                f"{style.text(row.judge.label)}<br>decisiveness {a:.2f}, bias {b:.3f}"
                for row, a, b in zip(rows, x, y, strict=True)
            ]
            named = style.captions([row.judge.label for row in rows]) if len(shown) <= 8 else {}
            traces.append(style.dots(x, y, hover, colour, symbol, name=name, **named))
    tallest = max(row.value("bias") or 0 for row in shown)
    traces.append(style.line([1, 1], [0, 1.1 * tallest], style.GREY, "dot", name="As decisive as people"))
    return style.figure(
        traces,
        style.log_axis("Decisiveness", [1, *(row.value("decisiveness") or 1 for row in shown)]),
        {"title": "Bias (lower is better)", "rangemode": "tozero"},
        440,
    )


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
                f"{style.text(row.judge.label)}<br>{title} {across:{number_format}}, tau {up:.3f}"
                for row, across, up in points
            ]
            named = style.captions([row.judge.name for row in rows]) if len(shown) <= 12 else {}
            traces.append(style.dots(x, y, hover, colour, symbol, name=name, **named))
    x_axis = style.score_axis(title, [across for _, across, _ in shown], number_format)
    y_axis = style.score_axis(tau_title, [up for _, _, up in shown], ".3f")
    return style.figure(traces, x_axis, y_axis)
