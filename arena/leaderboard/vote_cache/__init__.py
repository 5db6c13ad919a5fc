"""The votes packed as columns, so that a recompute reads few rows."""
