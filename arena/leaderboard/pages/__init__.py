"""The leaderboard's pages and downloads."""
