"""The case set format: segments, their readings, and the tool and task tables. See docs/case-sets.md."""
