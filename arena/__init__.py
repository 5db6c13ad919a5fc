"""The Ringside site."""
