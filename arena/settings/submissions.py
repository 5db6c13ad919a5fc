"""Settings of the submissions app."""
