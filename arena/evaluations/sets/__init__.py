"""Prompt sets and stored outputs."""
