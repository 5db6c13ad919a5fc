"""Whether a deployment answers, and how fast."""
