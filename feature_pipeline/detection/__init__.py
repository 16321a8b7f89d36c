"""Judges new recordings with the tools and fits of a case set."""
