"""The case game in the env service."""
