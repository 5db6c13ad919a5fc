"""Studies, and the comparison of two models."""
