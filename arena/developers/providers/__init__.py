"""The page on which an operator connects providers and ticks their models."""
