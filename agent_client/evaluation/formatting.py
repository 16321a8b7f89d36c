"""Formats the value and the interval of each metric for people."""

from collections.abc import Sequence

_FORMATS = {
    **dict.fromkeys(("skill", "net_skill"), "+.3f"),
    **dict.fromkeys(("accuracy", "success_rate", "eer", "located", "confidence"), ".1%"),
    **dict.fromkeys(("steps", "measurements"), ".2f"),
    "tokens": ",.0f",
    "latency_seconds": ".2f",
    "cost": ",.4f",
}


def metric_words(metric: str) -> str:
    return metric.replace("_", " ")


def format_value(metric: str, value: float | None, absent: str = "-") -> str:
    if value is None:
        return absent
    text = format(value, _FORMATS.get(metric, ".3f"))
    if metric == "latency_seconds":
        return f"{text} s"
    return "0.000" if text in ("+0.000", "-0.000") else text


def format_interval(metric: str, bounds: Sequence[float | None] | None) -> str:
    return f"{format_value(metric, bounds[0])} to {format_value(metric, bounds[1])}" if bounds else "-"


def format_p_value(p_value: float) -> str:
    """A p-value after its relation, such as "= 0.012". No p-value is 0."""
    return "< 0.001" if p_value < 0.001 else f"= {p_value:.3f}"
