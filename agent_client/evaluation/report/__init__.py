"""The HTML report of a run, and the page of a leaderboard. Each is one file that loads nothing else."""
