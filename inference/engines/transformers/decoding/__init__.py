"""The loop that batches requests and runs the model."""
