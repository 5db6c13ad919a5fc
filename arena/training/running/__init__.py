"""What the workers do: prepare a training, keep its process running, and clear up."""
