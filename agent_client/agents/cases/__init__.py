"""The reference agents of the case game. See docs/case-agents.md."""

from agent_client.agents.cases.agents import Blind, Exhaustive, Fixed, Planner

REFERENCE_AGENTS = (Blind, Exhaustive, Fixed, Planner)
