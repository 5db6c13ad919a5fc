"""vLLM, which lives in an environment of its own or in a container image."""
