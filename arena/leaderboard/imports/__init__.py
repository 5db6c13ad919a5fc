"""Votes from and for other arenas."""
