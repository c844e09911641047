"""The plot of a ranking of one's own systems."""

from evaluator.decisions.result import SystemRanking
from leaderboard.plots import style
from leaderboard.plots.style import Figure

KINDS = {True: ("Too close to call", style.ORANGE, "diamond"), False: ("Clearly behind", style.BLUE, "circle")}


def behind_the_leader(ranking: SystemRanking) -> Figure:
    """Gaps, not scores: the intervals of two scores can overlap while their paired gap is clear."""
    leader, *others = ranking.systems
    gaps = ranking.gaps[: len(others)]
    traces = [
        style.line([0, 0], [-0.5, len(others) + 0.5], style.GREY, "dot"),
        style.dots([0], [0], [style.text(leader.name)], style.GREEN, "square", name="Leader"),
    ]
    for is_open, (name, colour, symbol) in KINDS.items():
        if rows := [at for at, gap in enumerate(gaps) if gap.is_open == is_open]:
            leads = [gaps[at].difference for at in rows]
            behind = [-lead.value for lead in leads]
            lows, highs = [-(lead.high or 0) for lead in leads], [-(lead.low or 0) for lead in leads]
            hover = [f"{style.text(gaps[at].second)}<br>{value:+.3g}" for at, value in zip(rows, behind, strict=True)]
            bars = style.error_bars(behind, lows, highs, colour)
            traces.append(style.dots(behind, [at + 1 for at in rows], hover, colour, symbol, name=name, error_x=bars))
    names = [system.name for system in ranking.systems]
    return style.rows_figure(traces, {"title": "Score minus the leader's"}, names)
