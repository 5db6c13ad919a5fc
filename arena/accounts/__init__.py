"""Developers, operators and their API tokens."""
