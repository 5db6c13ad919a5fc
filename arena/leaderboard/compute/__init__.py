"""From votes to published ratings."""
