"""Checks whether a dataset is a fair test. A build works the audit out, and the base install can show it."""
