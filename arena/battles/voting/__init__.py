"""Votes, their exclusion from the ratings, and what voters say beside them."""
