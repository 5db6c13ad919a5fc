"""Settings of the leaderboard app."""
