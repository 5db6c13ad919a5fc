"""Hosted models: each provider's ways, its list of models, and what its replies cost."""
