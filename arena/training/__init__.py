"""Votes train the next challenger: a reward model, or an adapter by DPO."""
