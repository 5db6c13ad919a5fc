"""Settings of the evaluations app."""
