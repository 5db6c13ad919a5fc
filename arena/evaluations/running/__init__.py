"""Planning runs, and working through them."""
