"""Applying the policy of `ratings.retirement` to the running submissions."""
