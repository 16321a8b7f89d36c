"""The reference agents of the classic game."""

from agent_client.agents.classic.blind import Blind
from agent_client.agents.classic.learned import Learned
from agent_client.agents.classic.tally import Tally

REFERENCE_AGENTS = (Blind, Tally, Learned)
