"""Makes the bundled case set: human speakers, two synthetic voices for each, and one channel for the three."""
