"""Votes from other arenas, and the operators' page for imports and exports."""
