"""Formats the value and the interval of each metric for people."""

from collections.abc import Sequence

_FORMATS = {"skill": "+.3f", "accuracy": ".1%", "success_rate": ".1%", "eer": ".1%", "steps": ".2f", "tokens": ",.0f"}


def format_value(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    text = format(value, _FORMATS.get(metric, ".3f"))
    return "0.000" if text in ("+0.000", "-0.000") else text


def format_interval(metric: str, bounds: Sequence[float | None] | None) -> str:
    return f"{format_value(metric, bounds[0])} to {format_value(metric, bounds[1])}" if bounds else "-"
