"""Modules for vLLM's own environment, which gets this folder on its path and not Ringside."""
