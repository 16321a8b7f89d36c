"""The five actions as MCP tools. A model reads their results, so none holds a seed or a token."""

import json

from agent_client.replies import step_info
from voiceenv.classic.actions import EVIDENCE
from voiceenv.errors import ActionError, VoiceEnvError
from voiceenv.features import LABEL_NAMES
from voiceenv.limits import MAX_SEED
from voiceenv.v1 import env_pb2 as pb
from voiceenv_gateway.documents import JsonObject, error_document
from voiceenv_gateway.episodes import Episode
from voiceenv_gateway.json_env import JsonEnv
from voiceenv_gateway.sessions import Session

_GO_ON = "Asking for evidence now starts a new episode, on another recording."


def list_tools(description: pb.DescribeResponse) -> list[JsonObject]:
    return [
        {"name": action.name, "description": action.description, "inputSchema": json.loads(action.json_schema)}
        for action in description.actions
    ]


async def call_tool(env: JsonEnv, session: Session, name: str, arguments: JsonObject) -> JsonObject:
    """A refusal is a result too, so that the model sees it and can do better."""
    async with session.lock:
        try:
            if "action_type" in arguments:
                raise ActionError("action_type is not an argument; the tool's name says it", field="action_type")
            start = await _current(env, session, name)
            episode = session.episode = await env.step(start, {"action": {**arguments, "action_type": name}})
        except VoiceEnvError as error:
            ended = error.reason == "EPISODE_ENDED" and session.auto_reset_request is not None
            text = f"The episode has ended. {_GO_ON}" if ended else str(error)
            return _result(text, {"error": error_document(error)}) | {"isError": True}
    transition, observation, info = episode.transition, episode.observation, step_info(episode.transition)
    lines = [observation.to_text(), f"Reward: {transition.reward:.2f}"]
    if episode.done:
        truth = LABEL_NAMES[info["true_label"]]
        lines.append(f"The voice was {truth}. Skill: {info['skill']:.2f}. Score: {info['score']:.2f}.")
        lines += [_GO_ON] * (session.auto_reset_request is not None)
    step = {"observation": observation.to_dict(), "reward": transition.reward, "done": episode.done, "info": info}
    return _result("\n".join(lines), step)


async def _current(env: JsonEnv, session: Session, name: str) -> Episode:
    """A repeated verdict never starts an episode, or it would be graded on a recording that nobody examined."""
    episode, auto_reset_request = session.episode, session.auto_reset_request
    if episode is None:
        episode = session.episode = await env.reset({})
    elif episode.done and auto_reset_request is not None and name in EVIDENCE:
        if "seed" in auto_reset_request:
            auto_reset_request = auto_reset_request | {"seed": (int(auto_reset_request["seed"]) + 1) % (MAX_SEED + 1)}
        episode = session.episode = await env.reset(auto_reset_request)
        session.auto_reset_request = auto_reset_request
    return episode


def _result(text: str, structured: JsonObject) -> JsonObject:
    return {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": False}
