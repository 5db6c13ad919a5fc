"""Trains reward models and adapters on votes. Only `fitting/` imports torch."""
