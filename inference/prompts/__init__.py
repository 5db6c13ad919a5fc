"""From a chat to the prompt that a model gets: personas, formatters and the context's limit."""
