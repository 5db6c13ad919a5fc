"""A voter's past battles, what is stored about them, and deleting it."""
