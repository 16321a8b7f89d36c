"""The report's plots, as SVG. A series takes its colour from its place among the agents."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from agent_client.evaluation.detection import DetectionScores
from agent_client.evaluation.formatting import format_interval, format_value
from agent_client.evaluation.intervals import Estimate
from agent_client.evaluation.report.markup import Markup, element
from agent_client.evaluation.transcripts import VERDICT, GradedEpisode


class Series(NamedTuple):
    """An agent's name, and the CSS class that gives its colour."""

    agent: str
    style: str


_SIDE, _LEFT, _TOP = 320, 56, 12  # Of a square plot, in pixels.
_DET_TICKS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_DET_RANGE = (0.005, 0.995)
_DET_POINTS = 400


def _svg(width: int, height: float, label: str, parts: Sequence[Markup]) -> Markup:
    return element("svg", *parts, viewBox=f"0 0 {width} {height:.0f}", role="img", aria_label=label)


def skill_plot(groups: Sequence[tuple[str, Sequence[tuple[Series, Estimate]]]]) -> Markup:
    """A band for each group, with a dot and an interval for each agent."""
    left, right, row = 190, 1040, 17
    ends = [x for _, entries in groups for _, estimate in entries for x in estimate if x is not None]
    lowest = min([-0.1, *ends])
    tick = 0.2 if lowest > -1.2 else 0.5
    low = math.floor(lowest / tick) * tick

    def x(skill: float | None) -> float:
        return left + ((skill or 0) - low) / (1 - low) * (right - left)

    bands, marks, y = [], [], 8.0
    for number, (name, entries) in enumerate(groups):
        height = row * len(entries) + 12
        bands.append(element("rect", x=0, y=y, width=1100, height=height, class_=f"band{number % 2}"))
        bands.append(element("text", name, x=10, y=y + height / 2 + 5, class_="name"))
        for place, ((agent, style), found) in enumerate(entries):
            if found.value is None:
                continue
            at, value = y + 6 + row * (place + 0.5), format_value("skill", found.value)
            start, end = (x(found.value),) * 2 if found.low is None else (x(found.low), x(found.high))
            parts = (
                element(
                    "title", f"{agent}: {value} ({format_interval('skill', None if found.low is None else found[1:])})"
                ),
                element("line", x1=start, x2=end, y1=at, y2=at),
                element("circle", cx=x(found.value), cy=at, r=4.5),
                element("text", value, x=end + 9, y=at + 4),
            )
            marks.append(element("g", *parts, class_=style))
        y += height
    for step in range(round((1 - low) / tick) + 1):
        skill = round(low + step * tick, 1) + 0.0
        words = {0: "0 guessing", 1: "1 perfect"}.get(skill, f"{skill:g}")  # type: ignore[call-overload]
        bands.append(element("line", x1=x(skill), x2=x(skill), y1=8, y2=y, class_="grid" if skill else "axis"))
        bands.append(element("text", words, x=x(skill), y=y + 18, text_anchor="middle"))
    return _svg(1100, y + 26, "Skill with 95% intervals", bands + marks)


class _Square:
    """Axes on which both rates run through the same `scale`, from 0 to 1."""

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
        self.parts += [
            element("rect", x=_LEFT, y=_TOP, width=_SIDE, height=_SIDE, class_="grid"),
            element("text", across, x=_LEFT + _SIDE / 2, y=bottom + 36, text_anchor="middle"),
            element("text", up, transform=f"translate(12 {_TOP + _SIDE / 2}) rotate(-90)", text_anchor="middle"),
        ]

    def at(self, across: float, up: float) -> tuple[float, float]:
        return _LEFT + _SIDE * self._scale(across), _TOP + _SIDE * (1 - self._scale(up))

    def line(self, across: Sequence[float], up: Sequence[float]) -> Markup:
        points = (self.at(*point) for point in zip(across, up, strict=True))
        return element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))

    def svg(self, label: str) -> Markup:
        return _svg(_LEFT + _SIDE + 20, _TOP + _SIDE + 44, label, self.parts)


def _scores(outcomes: Sequence[GradedEpisode]) -> tuple[DetectionScores, list[int]]:
    verdicts = [o for o in outcomes if o.status == VERDICT]
    truth = [o.truth for o in verdicts]
    return DetectionScores(np.array([o.p_fake for o in verdicts]), np.array(truth, np.intp)), truth


def reliability_plot(agents: Sequence[tuple[Series, Sequence[GradedEpisode]]]) -> Markup:
    plot = _Square(float, (0, 0.25, 0.5, 0.75, 1), "Stated probability of fake", "Share that were fake")
    for (agent, style), outcomes in reversed(agents):
        scores, truth = _scores(outcomes)
        if truth:
            size, stated, fake = (row[0] for row in scores.bins(np.ones((1, len(truth)))))
            stated, fake = stated / size, fake / size
            parts = [plot.line(stated.tolist(), fake.tolist())]
            for share, across, up in zip(size, stated, fake, strict=True):
                x, y = plot.at(across, up)
                title = f"{agent}: {share * len(truth):.0f} verdicts, stated {across:.0%}, fake {up:.0%}"
                parts.append(element("circle", element("title", title), cx=x, cy=y, r=2 + 9 * math.sqrt(share)))
            plot.parts.append(element("g", *parts, class_=f"{style} soft"))
    return plot.svg("Reliability diagram")


def _deviate(rate: float) -> float:
    low, high, at = map(NormalDist().inv_cdf, (*_DET_RANGE, min(max(rate, _DET_RANGE[0]), _DET_RANGE[1])))
    return (at - low) / (high - low)


def det_plot(agents: Sequence[tuple[Series, Sequence[GradedEpisode]]]) -> Markup:
    plot = _Square(_deviate, _DET_TICKS, "Fakes accepted (false accept)", "Humans rejected (miss)")
    for (agent, style), outcomes in reversed(agents):
        scores, truth = _scores(outcomes)
        if len(set(truth)) == 2:
            miss, accept = (row[0] for row in scores.error_rates(np.ones((1, len(truth)))))
            # Between tied probabilities the rates move in a straight line, which these axes bend.
            way, stops = accept - miss, np.linspace(-1, 1, _DET_POINTS)
            line = plot.line(np.interp(stops, way, accept).tolist(), np.interp(stops, way, miss).tolist())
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
    line = element("polyline", points=" ".join(f"{x(spent):.1f},{y(skill):.1f}" for spent, skill in frontier))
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
