"""The grader's half of the classic game: the components of a score, and the reader of reasoning."""
