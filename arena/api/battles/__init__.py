"""Battles for a chat product that embeds the arena."""
