"""Commands that run an arena's processes."""
