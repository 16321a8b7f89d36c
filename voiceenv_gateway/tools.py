"""A task's actions as MCP tools. A model reads their results, so none holds a seed or a token."""

from agent_client.episode import Episode
from voiceenv.errors import ActionError, VoiceEnvError
from voiceenv.features import LABEL_NAMES
from voiceenv.limits import MAX_SEED
from voiceenv.specs import ActionSpec, TaskSpec
from voiceenv_gateway.documents import JsonObject, error_document
from voiceenv_gateway.json_env import JsonEnv
from voiceenv_gateway.sessions import GatewaySession

_GO_ON = "Asking for evidence now starts a new episode, on another recording."


def list_tools(spec: TaskSpec) -> list[JsonObject]:
    return [
        {"name": action.name, "description": action.description, "inputSchema": action.schema}
        for action in spec.actions.values()
    ]


async def call_tool(
    env: JsonEnv, session: GatewaySession, spec: TaskSpec, action: ActionSpec, arguments: JsonObject
) -> JsonObject:
    """An error is returned as a result too, so that the model sees it and can correct itself."""
    auto_resets = session.auto_reset_request is not None
    async with session.lock:
        try:
            if "action_type" in arguments:
                raise ActionError("action_type is not an argument; the tool's name says it", field="action_type")
            start = await _episode_for(env, session, action)
            episode = session.episode = await env.step(start, {"action": {**arguments, "action_type": action.name}})
        except VoiceEnvError as error:
            text = f"The episode has ended. {_GO_ON}" if auto_resets and error.reason == "EPISODE_ENDED" else str(error)
            return _result(text, {"error": error_document(error)}) | {"isError": True}

    observation, reward, done, info = episode.step_result()
    digits = 3 if spec.case else 2  # Prices are as small as thousandths.
    # The first step shows everything, because the model may not have seen the start of this episode.
    lines = [observation.to_text(only_new=observation.step_number > 1), f"Reward: {reward:.{digits}f}"]
    if done:
        results = [_metric(name, info[name], digits) for name in spec.metrics if info[name] is not None]
        lines.append(" ".join([f"The voice was {LABEL_NAMES[info['true_label']]}.", *results]))
        if auto_resets:
            lines.append(_GO_ON)
    return _result(
        "\n".join(lines), {"observation": observation.to_dict(), "reward": reward, "done": done, "info": info}
    )


def _metric(name: str, value: float, digits: int) -> str:
    shown = f"{value:.{digits}f}" if isinstance(value, float) else str(value).lower()
    return f"{name.replace('_', ' ').capitalize()}: {shown}."


async def _episode_for(env: JsonEnv, session: GatewaySession, action: ActionSpec) -> Episode:
    """A repeated verdict never starts an episode, because it would be graded on a recording that nobody examined."""
    episode, reset = session.episode, session.auto_reset_request
    if episode is None:
        episode = session.episode = await env.reset({})
    elif episode.done and reset is not None and action.gathers_evidence:
        if "seed" in reset:
            reset = reset | {"seed": (int(reset["seed"]) + 1) % (MAX_SEED + 1)}
        episode = session.episode = await env.reset(reset)
        session.auto_reset_request = reset
    return episode


def _result(text: str, structured: JsonObject) -> JsonObject:
    return {"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": False}
