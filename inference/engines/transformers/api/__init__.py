"""The engine's HTTP routes and their request bodies."""
