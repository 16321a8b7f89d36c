"""Builds a case set: segments measured by tools in three channels, with the fits that turn values into readings."""
