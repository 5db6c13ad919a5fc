"""Settings of the battles app."""
