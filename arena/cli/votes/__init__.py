"""Commands that work on votes: rate, simulate, import and export."""
