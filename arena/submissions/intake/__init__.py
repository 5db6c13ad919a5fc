"""Reads what a developer sends, and names every fault in it at once."""
