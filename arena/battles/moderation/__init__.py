"""Operators' pages for voters, votes and reports."""
