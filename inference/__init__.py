"""Talking to chat models and running them. Imports no Django."""
