"""Importing this module registers the Gymnasium ids, so any process can make "agent_client.gymnasium:ID"."""

from agent_client.adapters.extras import register_gymnasium

register_gymnasium()
