"""Formats the value and the interval of each metric for people."""

from collections.abc import Sequence

_FORMATS = {
    **dict.fromkeys(("skill", "net_skill"), "+.3f"),
    **dict.fromkeys(("accuracy", "success_rate", "eer", "located", "confidence"), ".1%"),
    **dict.fromkeys(("steps", "measurements"), ".2f"),
    "tokens": ",.0f",
}


def metric_words(metric: str) -> str:
    return metric.replace("_", " ")


def format_value(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    text = format(value, _FORMATS.get(metric, ".3f"))
    return "0.000" if text in ("+0.000", "-0.000") else text


def format_interval(metric: str, bounds: Sequence[float | None] | None) -> str:
    return f"{format_value(metric, bounds[0])} to {format_value(metric, bounds[1])}" if bounds else "-"
