"""The fields of a DescribeResponse that describe the classic game and its tables."""

from typing import Any

from env_service.dataset_text import valid_text
from voiceenv import limits
from voiceenv.classic.spec import action_specs
from voiceenv.classic.tasks import MAX_STEPS, RULES_VERSION, TASKS
from voiceenv.classic.text import PROMPT
from voiceenv.dataset.reading import Dataset
from voiceenv.features import FEATURE_NAMES, SLOT
from voiceenv.reward_modes import REWARD_MODES
from voiceenv.v1 import env_pb2 as pb


def describe_classic(dataset: Dataset, include_distributions: bool) -> pb.DescribeResponse:
    provenance = dataset.manifest.get("provenance", {})
    conditions = dataset.conditions if include_distributions else {}
    return pb.DescribeResponse(
        rules_version=RULES_VERSION,
        tasks=[
            pb.Task(
                name=task.name,
                difficulty=task.difficulty,
                description=task.description,
                condition=task.condition,
                weights=task.weights._asdict(),
                multiplier=task.multiplier,
                expected_score_low=task.expected_score[0],
                expected_score_high=task.expected_score[1],
            )
            for task in TASKS.values()
            if task.condition in dataset.conditions
        ],
        actions=action_specs(),
        prompt=PROMPT,
        feature_names=FEATURE_NAMES,
        reward_modes=REWARD_MODES,
        limits=pb.Limits(
            max_steps=MAX_STEPS,
            max_commands=limits.MAX_COMMANDS,
            max_reasoning_bytes=limits.MAX_REASONING_BYTES,
            max_message_bytes=limits.MAX_MESSAGE_BYTES,
        ),
        dataset=pb.DatasetSummary(
            fingerprint=dataset.fingerprint,
            name=valid_text(provenance.get("name", "")),
            description=valid_text(provenance.get("description", "")),
            splits=[
                pb.Split(name=name, real_clips=split["real"], fake_clips=split["fake"], pass_length=split["pass"])
                for name, split in dataset.manifest["splits"].items()
            ],
            conditions=[_condition(name, condition.statistics) for name, condition in conditions.items()],
        ),
    )


def _condition(name: str, statistics: dict[str, Any]) -> pb.Condition:
    condition = pb.Condition(name=name, quantile_levels=statistics["quantile_levels"])
    for signal, fitted in statistics["signals"].items():
        kept = {key: fitted[key] for key in ("real_quantiles", "fake_quantiles", "reliability")}
        scale = {key: statistics[key][SLOT[signal]] for key in ("mean", "std") if signal in SLOT}
        condition.distributions.add(name=signal, **kept, **scale)
    return condition
