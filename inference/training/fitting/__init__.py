"""What runs in the training process, with torch and TRL."""
