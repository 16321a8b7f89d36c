"""Finds the speech in a whole recording, and cuts it into segments."""
