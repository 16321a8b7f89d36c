"""The env service's half of the classic game: episodes, evidence and observations."""
