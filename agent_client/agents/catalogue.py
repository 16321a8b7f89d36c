"""Agents by name."""

from collections.abc import Callable

from agent_client.agents.base import Agent
from agent_client.agents.classic.blind import Blind
from agent_client.agents.classic.learned import Learned
from agent_client.agents.classic.tally import Tally
from agent_client.agents.custom import Custom
from agent_client.agents.llm import Llm, ScriptedLlm
from agent_client.agents.llm_settings import LlmSettings
from voiceenv.errors import SetupError, unknown

REFERENCE = {agent.name: agent for agent in (Blind, Tally, Learned)}
LANGUAGE_MODELS = {agent.name: agent for agent in (Llm, ScriptedLlm)}


def agent_named(name: str, llm: Callable[[], LlmSettings]) -> Agent:
    """`llm` is called only for an agent that needs it, so that its settings trouble no other."""
    if name in REFERENCE:
        return REFERENCE[name]()
    if name in LANGUAGE_MODELS:
        return LANGUAGE_MODELS[name](llm())
    if ":" in name:
        return Custom(name)
    raise SetupError(unknown("agent", name, [*REFERENCE, *LANGUAGE_MODELS, "MODULE:CLASS"]), field="agent")
