"""The warnings of a case set's audit."""

from collections.abc import Iterator, Mapping
from typing import Any

from voiceenv.errors import quoted

MISLEADING_SKILL = -0.1
FEW_SEGMENTS = 30
# A tool may have no value for a segment for ordinary reasons. These causes mean that the tool itself is at fault.
_FAULTS = {
    "raised": "raised an exception",
    "timed out": "timed out",
    "crashed": "crashed its worker",
    "not finite": "returned NaN or infinity",
    "not numbers": "returned something other than a number or a vector",
}


def case_cautions(findings: Mapping[str, Any]) -> Iterator[str]:
    for name, tool in findings["tools"].items():
        yield from _of_tool(name, tool, findings["tested_on"])
    if count := findings["originals_in_several_splits"]:
        yield (
            f"{count} utterances have copies in more than one split, so a tool can score by remembering them. "
            "Give a copy the `speaker` and the `split` of its original."
        )
    for label in ("real", "fake"):
        kept = sum(split["recordings"][label] for split in findings["splits"].values())
        lost = sum(counts[label] for counts in findings["skipped"].values())
        if lost > 0.1 * (kept + lost):
            yield f"{lost} of {kept + lost} {label} recordings gave no segment, which needs a second of speech."
    for name, split in findings["splits"].items():
        if min(split["real"], split["fake"]) < FEW_SEGMENTS:
            yield (
                f"The split {quoted(name)} has {split['real']} real and {split['fake']} fake segments: "
                "too few for results that repeat."
            )


def _of_tool(name: str, tool: Mapping[str, Any], tested_on: str) -> Iterator[str]:
    for cause, failure in tool["failures"].items():
        if cause in _FAULTS:
            yield (
                f"The tool {name} {_FAULTS[cause]} in {failure['count']} measurements, which are unavailable. "
                f"On {quoted(failure['file'], 120)}, {failure['detail']}."
            )
    channels = tool["channels"]
    if leaking := [channel for channel in channels if channels[channel]["unavailable"]["predicts_label"]]:
        shares = channels[leaking[0]]["unavailable"]
        yield (
            f"Whether the tool {name} is unavailable predicts the label ({', '.join(leaking)}): in {leaking[0]} it has "
            f"no value for {shares['real']:.0%} of real and {shares['fake']:.0%} of fake segments. An agent can score "
            "from that without reading anything."
        )
    for part, words in (("all", f"the split {quoted(tested_on)}"), ("unseen", "generators that train does not have")):
        skills = {channel: found[part]["skill"] for channel, found in channels.items() if found[part]}
        if misleading := [f"{skill:.2f} in {channel}" for channel, skill in skills.items() if skill < MISLEADING_SKILL]:
            yield f"The tool {name} is confidently wrong on {words}: its skill is {', '.join(misleading)}."
            break
