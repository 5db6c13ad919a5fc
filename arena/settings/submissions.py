"""Settings of the submissions app."""

from arena.settings import environment

# Seconds that one whole reply may take.
RINGSIDE_REPLY_TIMEOUT = environment.number("REPLY_TIMEOUT", 120.0)
