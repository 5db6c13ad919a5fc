"""The programs that serve a model, and how much of a machine each needs."""
