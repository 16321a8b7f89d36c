"""The grader's half of the case game."""
