"""Evaluation runs, their settings and their sets."""
