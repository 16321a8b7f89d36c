"""The report's plots. They take their colours from the style sheet, so that they suit a light or a dark page."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from agent_client.evaluation.detection import DetectionScores
from agent_client.evaluation.formatting import format_interval, format_value
from agent_client.evaluation.intervals import Estimate
from agent_client.evaluation.metrics import Episodes, stated_probabilities
from agent_client.evaluation.report.markup import Markup, element


class Series(NamedTuple):
    """An agent's name, and the CSS class that gives its colour."""

    agent: str
    style: str


_SIDE, _LEFT, _TOP = 320, 56, 12  # These are the size and the margins of a square plot, in pixels.
_DET_TICKS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_DET_RANGE = (0.005, 0.995)
_DET_POINTS = 400


def _svg(width: int, height: float, label: str, parts: Sequence[Markup]) -> Markup:
    return element("svg", *parts, viewBox=f"0 0 {width} {height:.0f}", role="img", aria_label=label)


class IntervalRow(NamedTuple):
    """A row of an interval chart. An unranked one is drawn hollow."""

    series: Series
    estimate: Estimate
    ranked: bool


def interval_chart(metric: str, groups: Sequence[tuple[Markup, Sequence[IntervalRow]]]) -> Markup:
    """A dot and an interval for each row, under the heading of its group, all on one scale.

    It is laid out in HTML by percentages, so that its text keeps its size and can wrap at any width.
    """
    ends = [x for _, rows in groups for row in rows for x in row.estimate if x is not None]
    ticks = _ticks(min([0, *ends]), max([0.1, *ends]))

    def at(value: float) -> float:
        return (value - ticks[0]) / (ticks[-1] - ticks[0])

    grid = [element("u", style=f"left:{at(tick):.2%}", class_=None if tick else "zero") for tick in ticks]
    axis = element(
        "div", *(element("span", f"{tick:g}", style=f"left:{at(tick):.2%}") for tick in ticks), class_="ticks"
    )
    parts = []
    for heading, rows in groups:
        lines = []
        for (agent, style), (value, low, high), ranked in rows:
            marks = [] if value is None else [element("i", style=f"left:{at(value):.2%}")]
            if low is not None and high is not None:
                marks.insert(0, element("s", style=f"left:{at(low):.2%};width:{at(high) - at(low):.2%}"))
            interval = format_interval(metric, None if low is None else (low, high))
            track = element("div", *grid, *marks, class_="track", role="img", aria_label=interval, title=interval)
            name = element("span", agent, "" if ranked else element("em", " unranked"), class_="name")
            number = element("span", format_value(metric, value), class_="value")
            lines.append(element("div", name, track, number, class_=f"row {style}{'' if ranked else ' unranked'}"))
        parts.append(element("div", heading, *lines, element("div", axis, class_="row"), class_="band"))
    return element("div", *parts, class_="chart")


class _Square:
    """A square plot of two rates. `scale` maps a rate to its position on either axis, from 0 to 1."""

    def __init__(self, scale: Callable[[float], float], ticks: Sequence[float], across: str, up: str) -> None:
        self._scale, bottom, right = scale, _TOP + _SIDE, _LEFT + _SIDE
        self.parts = [element("line", x1=_LEFT, y1=bottom, x2=right, y2=_TOP, class_="axis dashed")]
        for tick in ticks:
            x, y = self.at(tick, tick)
            self.parts += [
                element("path", d=f"M{x:.1f} {_TOP}V{bottom}M{_LEFT} {y:.1f}H{right}", class_="grid"),
                element("text", f"{tick:.0%}", x=x, y=bottom + 16, text_anchor="middle"),
                element("text", f"{tick:.0%}", x=_LEFT - 6, y=y + 4, text_anchor="end"),
            ]
        self.parts.append(element("rect", x=_LEFT, y=_TOP, width=_SIDE, height=_SIDE, class_="grid"))
        self.parts += _axis_titles(across, up)

    def at(self, across: float, up: float) -> tuple[float, float]:
        return _LEFT + _SIDE * self._scale(across), _TOP + _SIDE * (1 - self._scale(up))

    def line(self, across: Sequence[float], up: Sequence[float]) -> Markup:
        points = (self.at(*point) for point in zip(across, up, strict=True))
        return element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))

    def svg(self, label: str) -> Markup:
        return _svg(_LEFT + _SIDE + 20, _TOP + _SIDE + 44, label, self.parts)


def reliability_plot(agents: Sequence[tuple[Series, Episodes]]) -> Markup:
    plot = _Square(float, (0, 0.25, 0.5, 0.75, 1), "Stated probability of fake", "Share that were fake")
    for (agent, style), episodes in reversed(agents):
        sample, p_fake, truth = stated_probabilities(episodes)
        if len(truth):
            size, stated, fake = DetectionScores(p_fake, truth, sample.weights).bins()
            used = size > 0
            size, stated, fake = size[used], stated[used] / size[used], fake[used] / size[used]
            parts = [plot.line(stated.tolist(), fake.tolist())]
            for share, across, up in zip(size, stated, fake, strict=True):
                x, y = plot.at(across, up)
                title = f"{agent}: {share:.0%} of its verdicts, stated {across:.0%}, fake {up:.0%}"
                parts.append(element("circle", element("title", title), cx=x, cy=y, r=2 + 9 * math.sqrt(share)))
            plot.parts.append(element("g", *parts, class_=f"{style} soft"))
    return plot.svg("Reliability diagram")


def _deviate(rate: float) -> float:
    """A rate's position on the normal deviate scale of a DET plot."""
    low, high, at = map(NormalDist().inv_cdf, (*_DET_RANGE, min(max(rate, _DET_RANGE[0]), _DET_RANGE[1])))
    return (at - low) / (high - low)


def det_plot(agents: Sequence[tuple[Series, Episodes]]) -> Markup:
    plot = _Square(_deviate, _DET_TICKS, "Fakes accepted (false accept)", "Humans rejected (miss)")
    for (agent, style), episodes in reversed(agents):
        sample, p_fake, truth = stated_probabilities(episodes)
        if sample.classes == 2:
            miss, accept = DetectionScores(p_fake, truth, sample.weights).error_rates()
            # Between tied probabilities the rates move in a straight line, which these axes bend.
            position, stops = accept - miss, np.linspace(-1, 1, _DET_POINTS)
            line = plot.line(np.interp(stops, position, accept).tolist(), np.interp(stops, position, miss).tolist())
            plot.parts.append(element("g", element("title", agent), line, class_=style))
    return plot.svg("Detection error trade-off")


def _ticks(low: float, high: float) -> list[float]:
    """At most seven round values that span a range."""
    scale = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(scale * factor for factor in (1, 2, 5, 10) if (high - low) / (scale * factor) <= 5)
    return [round(step * n, 10) + 0.0 for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def spending_plot(
    agents: Sequence[tuple[Series, Estimate, Estimate]], frontier: Sequence[tuple[float, float]]
) -> Markup:
    """Each agent's skill, with its interval, against what it spent. `frontier` has (spent, skill) of fixed plans."""
    skills = [x for _, _, skill in agents for x in skill if x is not None] + [skill for _, skill in frontier]
    costs = [spent.value or 0 for _, spent, _ in agents] + [spent for spent, _ in frontier]
    across, up = _ticks(0, max([0.01, *costs])), _ticks(min([0, *skills]), max([0.1, *skills]))
    bottom, right = _TOP + _SIDE, _LEFT + _SIDE

    def x(spent: float) -> float:
        return _LEFT + _SIDE * spent / across[-1]

    def y(skill: float) -> float:
        return bottom - _SIDE * (skill - up[0]) / (up[-1] - up[0])

    parts = _axis_titles("Spent on measurements", "Skill")
    for tick in across:
        parts.append(element("line", x1=x(tick), x2=x(tick), y1=_TOP, y2=bottom, class_="grid"))
        parts.append(element("text", f"{tick:g}", x=x(tick), y=bottom + 16, text_anchor="middle"))
    for tick in up:
        parts.append(element("line", x1=_LEFT, x2=right, y1=y(tick), y2=y(tick), class_="grid" if tick else "axis"))
        parts.append(element("text", f"{tick:g}", x=_LEFT - 6, y=y(tick) + 4, text_anchor="end"))
    # The line passes over a plan that did worse than a cheaper one.
    best = [(spent, skill) for spent, skill in frontier if all(s <= skill for cost, s in frontier if cost < spent)]
    line = element("polyline", points=" ".join(f"{x(spent):.1f},{y(skill):.1f}" for spent, skill in best))
    dots = [element("circle", cx=x(spent), cy=y(skill), r=2.5) for spent, skill in frontier]
    parts.append(element("g", element("title", "The best fixed plans"), line, *dots, class_="frontier"))
    for (agent, style), (cost, _, _), (skill, low, high) in agents:
        if cost is not None and skill is not None:
            marks = [element("title", f"{agent}: skill {skill:+.3f} for {cost:.3f}")]
            if low is not None and high is not None:
                marks.append(element("line", x1=x(cost), x2=x(cost), y1=y(low), y2=y(high)))
            parts.append(element("g", *marks, element("circle", cx=x(cost), cy=y(skill), r=5.5), class_=style))
    return _svg(right + 20, bottom + 44, "Skill against spending", parts)


def _axis_titles(across: str, up: str) -> list[Markup]:
    return [
        element("text", across, x=_LEFT + _SIDE / 2, y=_TOP + _SIDE + 36, text_anchor="middle"),
        element("text", up, transform=f"translate(12 {_TOP + _SIDE / 2}) rotate(-90)", text_anchor="middle"),
    ]
