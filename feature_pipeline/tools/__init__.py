"""Tools turn a segment's samples into a number or a vector: the built-in ones, and those that users declare."""
