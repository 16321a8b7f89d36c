"""The planner's explanation of a verdict, written from the readings that it took."""

from collections.abc import Mapping, Sequence
from typing import Any

Reading = Mapping[str, Any]


def explain(case: Mapping[str, Any], p_fake: float, suspect: int | None, at_limit: bool) -> str:
    """`suspect` is the likeliest place of the fake in a spliced call, and None in a whole call."""
    readings = case["readings"]
    if not readings:
        return f"No tool is worth its price on this {case['channel']} channel, so the call is as likely real as fake."
    values = [reading for reading in readings if reading["value"] is not None]
    sentences = _whole_call(values, p_fake) if suspect is None else _spliced_call(values, p_fake, suspect)
    if unavailable := [reading for reading in readings if reading["value"] is None]:
        places = [f"{reading['tool']} on segment {reading['segment']}" for reading in unavailable]
        sentences.append(f"No reading was available from {_listed(places)}.")
    measured = {reading["segment"] for reading in readings}
    if skipped := [str(place) for place in range(1, case["segments"] + 1) if place not in measured]:
        sentences.append(f"I did not measure segment{'s' if len(skipped) > 1 else ''} {_listed(skipped)}.")
    reason = "No more measurements are allowed" if at_limit else "Measuring more is not worth the price"
    finding = "the call is" if suspect is None else "the call holds"
    what = "synthetic" if suspect is None else "a synthetic segment"
    return " ".join([*sentences, f"{reason}, so I put the chance that {finding} {what} at {_percent(p_fake)}."])


def _whole_call(readings: Sequence[Reading], p_fake: float) -> list[str]:
    sides = [
        ("synthetic", sorted((r for r in readings if r["value"] > 0), key=lambda r: -r["value"])),
        ("real", sorted((r for r in readings if r["value"] < 0), key=lambda r: r["value"])),
        ("neither side", [reading for reading in readings if reading["value"] == 0]),
    ]
    if p_fake <= 0.5:
        sides[:2] = sides[1::-1]
    return [f"Pointing to {side}: {_cited(found)}." for side, found in sides if found]


def _spliced_call(readings: Sequence[Reading], p_fake: float, suspect: int) -> list[str]:
    if not readings:
        return []
    if p_fake > 0.5 and any(reading["segment"] == suspect for reading in readings):
        opening = f"Segment {suspect} stands out:"
    else:
        suspect = _highest(readings)["segment"]
        opening = f"The highest reading was on segment {suspect}, where"
    there = [f"{reading['tool']} read {reading['value']:+.1f}" for reading in readings if reading["segment"] == suspect]
    sentences = [f"{opening} {_listed(there)}."]
    if rest := [reading for reading in readings if reading["segment"] != suspect]:
        which = "the only other reading" if len(rest) == 1 else f"the highest of {len(rest)} other readings"
        sentences.append(f"In {which}, {_cited([_highest(rest)])}.")
    return sentences


def _highest(readings: Sequence[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading["value"])


def _cited(readings: Sequence[Reading], most: int = 3) -> str:
    cited = [f"{r['tool']} read {r['value']:+.1f} on segment {r['segment']}" for r in readings[:most]]
    return _listed(cited) + (f", with {len(readings) - most} more" if len(readings) > most else "")


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _percent(probability: float) -> str:
    return f"{probability:.0%}" if 0.01 <= probability <= 0.99 else f"{probability:.1%}"
