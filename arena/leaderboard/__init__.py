"""Ratings derived from the votes, and the retirements that follow from them."""
