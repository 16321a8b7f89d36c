"""The episodes that the report's script shows, as compact JSON."""

import heapq
import json
from collections.abc import Iterable
from typing import Any

from agent_client.evaluation.log_lines import describe_step
from agent_client.evaluation.run import Run
from agent_client.evaluation.transcripts import FAILED, VERDICT, Transcript, actions_of

MAX_EPISODES = 10_000
MAX_CHARACTERS = 8_000  # Of one reply or reasoning.


def episode_data(run: Run, records: Iterable[Transcript]) -> str:
    """Confident mistakes first. Beyond the limit, the baselines' episodes are the first to be left out."""
    asked = run.settings.agents
    kept = heapq.nsmallest(MAX_EPISODES, records, key=lambda record: (record["agent"] not in asked, _rank(record)))
    lines: dict[str, int] = {}  # Most lines of an observation stand in many episodes.
    episodes = [_episode(run, record, lines) for record in sorted(kept, key=_rank)]
    data = json.dumps({"lines": list(lines), "episodes": episodes}, separators=(",", ":"))
    return data.replace("<", "\\u003c")  # Nothing in it can then end its script element.


def _rank(record: Transcript) -> tuple[int, float]:
    if record["status"] != VERDICT:
        return 2 if record["status"] == FAILED else 1, 0
    return 3 if record["correct"] else 0, record["skill"]


def _episode(run: Run, record: Transcript, lines: dict[str, int]) -> dict[str, Any]:
    before: list[str] = []

    def news(observation: str) -> list[int]:
        nonlocal before
        old, before = before, observation.split("\n") if observation else before
        return [lines.setdefault(line, len(lines)) for line in before if line not in old]

    verdict = actions_of(record)[-1] if record["status"] == VERDICT else {}
    found = {name: record.get(name) for name in ("agent", "task", "status", "true_label", "correct", "error")}
    found |= {name: round(record[name], 4) for name in ("skill",) if name in record}
    found |= {
        "seed": str(record["seed"]),  # Too large for JavaScript's numbers.
        "label": verdict.get("label"),
        "confidence": verdict.get("confidence"),
        "reasoning": _cut(verdict.get("reasoning")),
        "generator": record.get("clip", {}).get("generator"),
        "kind": record.get("clip", {}).get("label"),
        "clip": lines.setdefault(_listed(record.get("clip", {})), len(lines)),
        "components": lines.setdefault(
            _listed(
                {name: record.get(name) for name in run.specs[record["task"]].metrics} | record.get("components", {})
            ),
            len(lines),
        ),
        "opening": news(record["opening"]),
        "steps": [
            [
                lines.setdefault(describe_step(step), len(lines)),
                round(step["reward"], 4) if "reward" in step else None,
                news(step.get("observation", "")),
                *([_cut(step.get("reply")), step.get("error")] if "reply" in step or "error" in step else ()),
            ]
            for step in record["steps"]
        ],
    }
    return {name: value for name, value in found.items() if value is not None}


def _listed(fields: dict[str, Any]) -> str:
    shown = {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in fields.items()}
    return " · ".join(f"{name} {value}" for name, value in shown.items() if value)


def _cut(text: str | None) -> str | None:
    if text is None or len(text) <= MAX_CHARACTERS:
        return text
    return f"{text[: MAX_CHARACTERS // 2]}\n[… see transcripts.jsonl …]\n{text[-MAX_CHARACTERS // 2 :]}"
