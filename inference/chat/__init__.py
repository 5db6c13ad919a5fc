"""The one path to a model: a chat request in, typed events out."""
