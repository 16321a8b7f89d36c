"""The results of a finished classic episode, as the clients report them."""

from typing import Any

from voiceenv.classic.actions import EVIDENCE
from voiceenv.classic.tasks import TASKS
from voiceenv.outcomes import verdict_info
from voiceenv.rpc.conversion import plain
from voiceenv.v1 import env_pb2, grader_pb2


def metrics(grade: grader_pb2.Grade) -> dict[str, Any]:
    return {"skill": grade.skill, "score": grade.score}


def last_info(transition: env_pb2.Transition) -> dict[str, Any]:
    outcome, observation = transition.outcome, transition.observation
    grade, actions = outcome.grade, observation.actions_taken[:]
    info = {
        "score": grade.score,
        "skill": grade.skill,
        "success": grade.success,
        **verdict_info(outcome),
        "grader_breakdown": plain(grade.components),
        "grader_weights": plain(grade.weights),
        "penalties": {part.reason: part.amount for part in grade.penalties},
        "episode_summary": {
            "actions_taken": actions,
            "evidence_gathered": [kind for request, kind in EVIDENCE.items() if request in actions],
            "total_steps": len(actions),
        },
        "rules_version": grade.rules_version,
    }
    if TASKS[observation.task_name].realtime:
        info["realtime_time_penalty"], info["realtime_extra_steps"] = grade.time_penalty, grade.extra_steps
    return info
