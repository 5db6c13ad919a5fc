"""Automatic scores: judge win rate, safety, character and speed."""
